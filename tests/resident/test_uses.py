"""One resident Spark, and what its uses can see of each other."""

import json
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.documented import ROOT, code_blocks
from tests.local.pipelines import land
from tests.resident.residents import PRELUDE, is_running, own_resident

pytestmark = pytest.mark.slow

SECRET = "hunter2-of-the-starter"


@pytest.fixture(scope="module")
def resident():
    """Two start it at once. That each returns also shows that the keeper holds neither's pipes."""
    with own_resident() as made:
        starts = [made.popen("-m", "sdp_meta", "spark", "start", SDP_META_SECRET_A_B=SECRET) for _ in range(2)]
        said = [start.communicate()[0] for start in starts]
        assert [f"Process {made.status()['pid']}," in text for text in said] == [True, True], said
        yield made


DIRTY = """
import zipfile
from pyspark.sql import functions as F
root = spark.sparkContext
spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
root._jsc.hadoopConfiguration().set("left", "behind")
root._jsc.sc().conf().set("spark.left", "behind")
root.setLocalProperty("left", "behind")
root.setLogLevel("ERROR")
root.addFile("rows.csv")
with zipfile.ZipFile("added.jar", "w") as jar:
    jar.writestr("left-behind.txt", "")
spark.sql("ADD JAR added.jar")
java.System.setProperty("spark.sql.ansi.enabled", "false")
java.java.util.TimeZone.setDefault(java.java.util.TimeZone.getTimeZone("Asia/Tokyo"))
spark.range(3).cache().createGlobalTempView("shared")
spark.table("global_temp.shared").count()
spark.range(3).createTempView("mine")
spark.sql("CREATE SCHEMA left")
spark.sql("CREATE TABLE kept USING parquet AS SELECT 1 AS id")
spark.sql("CREATE FUNCTION one() RETURNS INT RETURN 1")
spark.udf.register("two", lambda: 2)
try:
    spark.range(1).select(F.raise_error(F.lit(os.environ["SDP_META_SECRET_A_B"]))).collect()
except Exception:
    print(java.System.getProperty("java.io.tmpdir"))
"""
LOOK = """
from pyspark import SparkFiles
from pyspark.sql import functions as F
import transform
root = spark.sparkContext
in_worker = F.udf(lambda: json.dumps([transform.VALUE, os.getcwd(), open("rows.csv").read(), *map(os.getenv, "AB")]))
print(json.dumps({
    "settings": [spark.conf.get(f"spark.{key}", None) for key in ("sql.session.timeZone", "sql.ansi.enabled", "left")],
    "hadoop": [root._jsc.hadoopConfiguration().get(name) for name in ("left", "fs.file.impl")],
    "names of settings": sorted(spark.conf.getAll),
    "local property": root.getLocalProperty("left"),
    "logs only errors": java.org.apache.spark.util.Utils.getLogLevel() == "ERROR",
    "zone": java.java.util.TimeZone.getDefault().getID(),
    "added files": [root.listFiles, os.listdir(SparkFiles.getRootDirectory())],
    "added jars": len(root._jsc.sc().env().serializer().defaultClassLoader().get().getURLs()),
    "cached": root._jsc.getPersistentRDDs().size(),
    "catalog": [
        spark.sql(f"SHOW {what}").collect() for what in ("SCHEMAS", "TABLES", "TABLES IN global_temp", "USER FUNCTIONS")
    ],
    "a table's name is free": spark.sql("CREATE TABLE kept USING parquet AS SELECT 1 AS id").collect(),
    "variables": spark.sql("SELECT '${env:A}', reflect('java.lang.System', 'getenv', 'SDP_META_SECRET_A_B')").first(),
    "relative path": spark.read.csv("rows.csv").select("_c0", "_metadata.file_path").collect(),
    "java.io": java.java.io.File("rows.csv").getAbsolutePath(),
    "java.nio": java.java.nio.file.Files.readString(java.java.io.File("rows.csv").toPath()),
    "worker": spark.range(1).select(in_worker()).first(),
}))
"""


def project(folder, text):
    folder.mkdir(exist_ok=True)
    (folder / "rows.csv").write_text(text)
    (folder / "transform.py").write_text(f"VALUE = {text!r}")
    return folder


def test_a_use_sees_what_a_cold_run_sees_and_nothing_of_the_use_before(resident, tmp_path):
    first, second = project(tmp_path / "first", "old"), project(tmp_path / "the 'second' é", "newer")
    resident.use(LOOK, cwd=first, A="first", B="only in the first")
    (scratch,) = resident.use(DIRTY, cwd=first, SDP_META_SECRET_A_B="hunter3")
    resident.until("ready")
    files = [file for folder in (scratch, resident.folder) for file in Path(folder).rglob("*") if file.is_file()]
    assert [file for file in files if b"hunter" in file.read_bytes()] == []

    (warm,) = resident.use(LOOK, cwd=second, A="second")
    (cold,) = resident.cold(LOOK, cwd=second, A="second")
    assert json.loads(warm) == json.loads(cold)
    assert json.loads(json.loads(warm)["worker"][0]) == ["newer", str(second), "newer", "second", None]


def test_a_warehouse_that_is_made_again_at_the_same_path_is_a_new_one(resident, tmp_path):
    code = """
with Warehouse("warehouse") as warehouse:
    warehouse.spark.sql(f"CREATE TABLE t AS SELECT {os.environ['A']}")
    print(warehouse.spark.table("t").collect())
"""
    assert resident.use(code, cwd=tmp_path, A="1 AS id") == ["[Row(id=1)]"]
    shutil.rmtree(tmp_path / "warehouse")
    assert resident.use(code, cwd=tmp_path, A="'x' AS name") == ["[Row(name='x')]"]


def test_a_use_may_stop_spark_or_fail_and_its_secret_ends_with_it(resident):
    code = "print(spark.sparkContext._gateway.gateway_parameters.auth_token); spark.stop()"
    assert "ZeroDivisionError" in resident.python("-c", PRELUDE + "1 / 0", exits=1)
    assert resident.use(code) != resident.use(code)


@pytest.mark.skipif(not shutil.which("jcmd"), reason="It takes a JDK to count a heap's objects.")
def test_it_keeps_no_context_accumulator_or_thread_of_earlier_uses(resident):
    def ask(command):
        return subprocess.check_output(["jcmd", str(resident.until("ready")["jvm_pid"]), command], text=True)

    code = """
print(java.org.apache.spark.util.AccumulatorContext.numAccums())
spark.sparkContext.parallelize([1], 1).sum()
"""
    accumulators = [resident.use(code) for _ in range(4)]
    assert accumulators[0] == accumulators[-1]
    assert "Idle Worker Monitor" not in ask("Thread.print")
    # Pools and cleaners let go of a stopped context in their own time.
    deadline = time.monotonic() + 180
    while not re.search(r" [12] +\d+ +org.apache.spark.SparkContext\n", ask("GC.class_histogram")):
        assert time.monotonic() < deadline


def test_cold_and_warm_runs_in_turn_spare_the_same_work_and_miss_no_change(resident, tmp_path):
    code = """
from tests.local.pipelines import json_stream, land, rows, succeeded
from tests.local.test_unchanged_flows import update
from pathlib import Path
def declare(spark):
    import dlt
    dlt.table(lambda: json_stream(spark, Path("in").absolute(), "v INT"), name="landed")
    dlt.materialized_view(lambda: spark.sql(f"SELECT sum(v) * {os.environ['FACTOR']} v FROM landed"), name="total")
with Warehouse("warehouse") as warehouse:
    done = update(warehouse, declare)
    print(succeeded(done.result).ok, sorted(done.computed), rows(warehouse, "total"))
"""
    land(tmp_path / "in", {"v": 1})
    assert resident.cold(code, cwd=tmp_path, FACTOR="1") == ["True ['landed', 'total'] [(1,)]"]
    assert resident.use(code, cwd=tmp_path, FACTOR="1") == ["True [] [(1,)]"]
    land(tmp_path / "in", {"v": 2})
    assert resident.use(code, cwd=tmp_path, FACTOR="1") == ["True ['landed', 'total'] [(3,)]"]
    assert resident.cold(code, cwd=tmp_path, FACTOR="10") == ["True ['total'] [(30,)]"]
    assert resident.use(code, cwd=tmp_path, FACTOR="1") == ["True ['total'] [(3,)]"]


def test_a_second_client_at_the_same_time_gets_a_jvm_of_its_own(resident):
    first = resident.popen("-c", PRELUDE + "input()")
    jvm = int(first.stdout.readline())
    assert int(resident.python("-c", PRELUDE)) != jvm
    status = resident.status()
    assert (status["state"], status["jvm_pid"], status["borrower_pid"]) == ("busy", jvm, first.pid)
    assert "another process was using it" in resident.spark("status")
    assert (first.communicate("\n")[1], first.returncode) == ("", 0)


def test_other_settings_get_a_jvm_of_their_own_and_status_says_why(resident):
    code = PRELUDE + "print(spark.conf.get('spark.driver.memory'))"
    assert resident.python("-c", code, SDP_META_MEMORY="1g").splitlines()[1] == "1g"
    assert "it differs in SDP_META_MEMORY" in resident.spark("status")
    for verb in ("status", "start"):
        assert "differs in SDP_META_MEMORY" in resident.spark(verb, exits=1, SDP_META_MEMORY="1g")


def test_it_listens_on_loopback_and_holds_nothing_of_its_starter(resident):
    status = resident.until("ready")
    for pid in (status["pid"], status["jvm_pid"]):
        shown = subprocess.run(["ps", "eww", "-p", str(pid)], capture_output=True, text=True).stdout
        assert ("SDP_META_RESIDENT=" in shown, SECRET in shown) == (True, False)
    if (files := Path(f"/proc/{status['jvm_pid']}/fd")).is_dir():
        sockets = {str(file.readlink()) for file in files.iterdir() if file.exists()}
        rows = [line.split() for name in ("tcp", "tcp6") for line in _lines(Path("/proc/net", name))]
        listening = {row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}
        assert listening and listening <= {"0100007F", "0000000000000000FFFF00000100007F"}


def _lines(file):
    return file.read_text().splitlines()[1:] if file.exists() else []


@pytest.mark.parametrize(
    "tests",
    ["demo/tests/late_change.scenario.yml", "tests/local/test_python_surroundings.py", "tests/local/test_catalog.py"],
)
def test_our_own_tests_pass_through_it(resident, tmp_path, tests):
    before = resident.until("ready")
    resident.python("-m", "pytest", tests, "-m", "spark and not slow", f"--basetemp={tmp_path}", cwd=ROOT)
    after = resident.until("ready")
    assert (after["uses"], after["jvm_pid"]) == (before["uses"] + 1, before["jvm_pid"])


def test_the_manuals_commands_use_it_and_stop_leaves_nothing(resident, tmp_path):
    resident.python("-m", "sdp_meta", "init", "shop", cwd=tmp_path)
    before = resident.until("ready")
    for line in code_blocks("resident.md", "sh")[0].splitlines():
        program, *words = shlex.split(line, comments=True)
        said = resident.python("-m", program.replace("-", "_"), *words, cwd=tmp_path / "shop")
        if words == ["spark", "status"]:
            assert f"used {before['uses'] + 3} time(s)" in said
    assert resident.status()["state"] == "stopped"
    assert not is_running(before["jvm_pid"])
