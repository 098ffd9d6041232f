from tests.documented import code_blocks


def test_the_python_examples_run(spark):
    names = {"spark": spark, "__name__": __name__}
    exec("\n".join(code_blocks("contracts.md", "python")), names)
    assert list(names["result"]) == ["read", "tidy"]
