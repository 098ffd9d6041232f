"""Run each case in a process of its own, in an environment that also holds the peers."""

import argparse
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parent.parent
PEERS = ROOT / ".bench" / "peers"
CASES = {
    "validate": "validation",
    "validate_watch": "validation",
    "joins": "joins",
    "cold": "local_loop",
    "resident": "resident",
    "scenario": "scenario",
    "historize": "loads",
    "upsert": "loads",
    "append": "loads",
    "variance": "comparisons",
    "wide_variance": "comparisons",
    "tenfold": "growth",
    "cdc_update": "growth",
    "large_snapshot": "growth",
    "catching_up": "growth",
    "many_flows": "growth",
}


def peers_python() -> Path:
    python, done = PEERS / "bin" / "python", PEERS / ".installed"
    if not done.exists():
        uv = [sys.executable, "-m", "uv", "--native-tls", "--quiet"]
        install = [*uv, "pip", "install", "--compile-bytecode", "--python", str(python)]
        subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, str(PEERS)], check=True)
        subprocess.run([*install, "-e", f"{ROOT}[local]", "pyspark[pipelines]", "datacompy==1.1.0"], check=True)
        subprocess.run([*install, "pytest"], check=True)
        # It pins an older Spark, and both sides must run on the same one.
        subprocess.run([*install, "--no-deps", "sparksneeze==0.1.4"], check=True)
        done.touch()
    return python


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Default: all of {', '.join(CASES)}.")
    parser.add_argument("--here", action="store_true", help="Run in this process and environment, as for a profiler.")
    parser.add_argument("--lhp", type=Path, help="Lakehouse Plumber's program, for joins. Default: the one on PATH.")
    options = parser.parse_args()
    if options.lhp:
        os.environ["BENCH_LHP"] = str(options.lhp.absolute())
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    if options.here:
        for case in options.cases:
            for figure in getattr(import_module(f"benchmarks.{CASES[case]}"), case)():
                print(figure, flush=True)
        return
    python = peers_python()
    environment = os.environ | {
        "PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONWARNINGS": "ignore",
        "SDP_META_RESIDENT": "off",
    }
    print("| Work | Ours | Against | Ratio | Target | |\n|---|---|---|---|---|---|", flush=True)
    for case in options.cases or CASES:
        subprocess.run([python, "-m", "benchmarks", "--here", case], cwd=ROOT, env=environment, check=True)


if __name__ == "__main__":
    main()
