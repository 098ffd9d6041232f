"""What the shim assumes of Spark's grammar and of pyspark's classes. After an upgrade, start here: it needs no JVM."""

import ast
import inspect
import re
import zipfile
from functools import cache

import pytest
from delta.tables import DeltaMergeBuilder, DeltaTable, DeltaTableBuilder
from pyspark.sql import Catalog, DataFrameReader, DataFrameWriter, DataFrameWriterV2, SparkSession
from pyspark.sql.classic.dataframe import DataFrame
from pyspark.sql.conf import RuntimeConfig
from pyspark.sql.merge import MergeIntoWriter
from pyspark.sql.streaming import DataStreamReader, DataStreamWriter
from pyspark.sql.udf import UDFRegistration

from sdp_meta.local.installation import spark_home
from sdp_meta.local.internals import grammar, patching
from sdp_meta.local.internals.hooks import install_hooks
from tests.documented import ROOT

SHIM = ROOT / "sdp_meta" / "local"
INTERNALS = SHIM / "internals"
PUBLIC_MODULES = {
    *("pyspark", "pyspark.errors", "pyspark.sql"),
    *("pyspark.sql.functions", "pyspark.sql.streaming", "pyspark.sql.types"),
}
OUR_OWN_RULES = {
    *("Delta", "DeltaChange", "ExecuteImmediate", "Location"),
    *("MergeSource", "RenameTo", "SaveAsTable", "Stream"),
}

# Every rule of Spark's that holds a name, by what the shim takes it to do.
RULES = {
    "names a schema": """
        AnalyzeTables CommentNamespace CreateNamespace DescribeNamespace DropNamespace SetNamespaceCollation
        SetNamespaceLocation SetNamespaceProperties ShowFunctions ShowTableExtended ShowTables ShowViews
        UnsetNamespaceProperties Use UseNamespace""",
    "names a function": "CreateFunction CreateUserDefinedFunction DescribeFuncName DropFunction RefreshFunction",
    "is not in the catalog": "Call CreateVariable DescribeProcedure DropVariable ShowProcedures",
    "reads": "FunctionTableSubqueryArgument Table TableName",
    "creates": "CreateTableHeader ReplaceTableHeader",
    "overwrites": "InsertIntoReplaceBooleanCond InsertIntoReplaceUsing InsertOverwriteTable",
    "changes the table": """
        AddTableColumns AddTableConstraint AddTablePartition AlterClusterBy AlterTableAlterColumn AlterTableCollation
        CreateView DropIndex DropTable DropTableColumns DropTableConstraint DropTablePartitions HiveChangeColumn
        HiveReplaceColumns RenameTable RenameTableColumn RenameTablePartition SetTableLocation SetTableProperties
        SetTableSerDe TruncateTable UnsetTableProperties""",
    "changes rows": "DeleteFromTable InsertIntoTable MergeIntoTable UpdateTable",
    "only names a table or a view": """
        AlterViewQuery AlterViewSchemaBinding Analyze CacheTable ChangelogTableName CommentTable CreateIndex
        CreateMetricView CreatePipelineDatasetHeader CreatePipelineFlowHeader CreateTableLike DescribeRelation DropView
        LoadData RecoverPartitions RefreshTable RepairTable ShowColumns ShowCreateTable ShowPartitions
        ShowTblProperties UncacheTable""",
}

# The public methods that have no hook. Give one to a new method that takes a name, a path or SQL, or that writes.
LEFT_ALONE = {
    SparkSession: """
        Builder active addArtifact addArtifacts addTag builder catalog clearProgressHandlers clearTags client conf
        copyFromLocalToFs createDataFrame dataSource emptyDataFrame getActiveSession getTags interruptAll
        interruptOperation interruptTag newSession profile range read readStream registerProgressHandler
        removeProgressHandler removeTag sparkContext stop streams tvf udf udtf version""",
    Catalog: """
        analyzeTable cacheTable clearCache createExternalTable dropGlobalTempView dropTempView dropView functionExists
        getCreateTableString getDatabase getFunction isCached listCatalogs listDatabases listFunctions listPartitions
        listViews recoverPartitions refreshByPath registerFunction uncacheTable""",
    RuntimeConfig: "get getAll isModifiable",
    UDFRegistration: "registerJavaFunction registerJavaUDAF",
    DataFrameReader: "changes schema",
    DataStreamReader: "changes name",
    DataFrameWriter: "bucketBy clusterBy partitionBy sortBy",
    DataFrameWriterV2: "clusterBy partitionedBy using",
    DataStreamWriter: "clusterBy foreach foreachBatch partitionBy queryName trigger",
    MergeIntoWriter: """
        WhenMatched WhenNotMatched WhenNotMatchedBySource merge whenMatched whenNotMatched whenNotMatchedBySource""",
    DeltaTable: """
        alias convertToDelta create createIfNotExists createOrReplace detail generate history optimize replace toDF
        vacuum""",
    DeltaMergeBuilder: "execute",
    DeltaTableBuilder: "addColumn addColumns clusterBy comment execute partitionedBy property",
    DataFrame: """
        agg alias approxQuantile asTable cache checkpoint coalesce colRegex columns corr cov createGlobalTempView
        crossJoin crosstab cube describe distinct drop dropDuplicates dropDuplicatesWithinWatermark drop_duplicates
        dropna dtypes exceptAll executionInfo exists explain fillna first foreachPartition freqItems groupBy groupby
        groupingSets head hint inputFiles intersect intersectAll isLocal isStreaming join lateralJoin limit
        localCheckpoint mapInArrow mapInPandas melt metadataColumn na nearestByJoin observe offset orderBy pandas_api
        persist plot printSchema randomSplit rdd registerTempTable repartition repartitionById repartitionByRange
        replace rollup sameSemantics sample sampleBy scalar schema select semanticHash show sort sortWithinPartitions
        sparkSession sql_ctx stat storageLevel subtract summary tail take to toDF toJSON transform transpose union
        unionAll unionByName unpersist unpivot withColumn withColumnRenamed withColumns withColumnsRenamed withMetadata
        withWatermark write writeStream zipWithIndex""",
}

# The hooks read these arguments by name or by position.
FIRST_PARAMETERS = {
    (SparkSession, "sql"): "sqlQuery args kwargs",
    (Catalog, "createTable"): "tableName path",
    (Catalog, "listTables"): "dbName pattern",
    (Catalog, "tableExists"): "tableName dbName",
    (DataFrameReader, "parquet"): "paths options",
    (DataFrameWriter, "option"): "key value",
    (DataFrameWriter, "save"): "path format mode partitionBy options",
    (DataFrameWriter, "saveAsTable"): "name format mode partitionBy options",
    (DataFrameWriter, "insertInto"): "tableName overwrite",
    (DataFrameWriter, "csv"): "path mode",
    (DataStreamReader, "load"): "path format schema options",
    (DataStreamWriter, "start"): "path format outputMode partitionBy queryName options",
    (DataStreamWriter, "toTable"): "tableName format outputMode partitionBy queryName options",
    (DeltaTable, "clone"): "target",
    (DeltaTable, "cloneAtVersion"): "version target",
}


@cache
def sparks_rules():
    """The parser's class for each rule, compiled."""
    with zipfile.ZipFile(next((spark_home() / "jars").glob("spark-sql-api_*.jar"))) as jar:
        found = (re.search(r"/SqlBaseParser\$(\w+)Context\.class", name) for name in jar.namelist())
        return {match[1]: jar.read(match.string) for match in found if match}


def private_parts(code):
    nodes = list(ast.walk(ast.parse(code)))
    annotations = {getattr(node, field, None) for node in nodes for field in ("returns", "annotation")}
    for node in nodes:
        if isinstance(node, ast.Attribute):
            if re.match(r"_j" if ast.unparse(node.value) in ("self", "cls") else r"_[^_]", node.attr):
                yield node.attr
        elif isinstance(node, ast.Import | ast.ImportFrom):
            modules = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            yield from (m for m in modules if re.match(r"(py4j|pyspark|delta)\b", m) and m not in PUBLIC_MODULES)
            if re.match(r"pyspark|sdp_meta\.local\.internals", modules[0]):
                yield from (alias.name for alias in node.names if re.match(r"_|(java|patching|wrap)$", alias.name))
        elif isinstance(node, ast.Name) and node.id == "setattr":
            yield node.id
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in annotations:
            is_rule = node.value in sparks_rules() or node.value in OUR_OWN_RULES
            if is_rule or re.search(r"\$default\$|^_j[a-zA-Z]+$", node.value):
                yield node.value


def test_sparks_private_parts_are_used_in_one_folder():
    files = [file for file in SHIM.rglob("*.py") if INTERNALS not in file.parents]
    assert files
    assert [(file.name, part) for file in files for part in private_parts(file.read_text())] == []


@pytest.mark.parametrize(
    "code",
    [
        "frame._jdf.schema()",
        "self._jvm.java",
        "SparkSession._activeSession",
        "getattr(spark, '_jsparkSession')",
        "import py4j.protocol",
        "from pyspark.sql.classic.dataframe import DataFrame",
        "from pyspark.sql.types import _parse_datatype_string",
        "from sdp_meta.local.internals.calls import java",
        "setattr(DataFrame, 'collect', None)",
        "rule == 'DropTable'",
        "f'apply$default${n}'",
    ],
)
def test_each_kind_of_private_part_is_noticed(code):
    assert list(private_parts(code))


def test_each_function_that_calls_the_jvm_is_tested_on_spark():
    tests = (ROOT / "tests/local/test_upgrade_on_spark.py").read_text()
    code = "".join((INTERNALS / f"{name}.py").read_text() for name in ("calls", "catalog", "gateway"))
    # Every session of the tests comes from these two.
    untested = [name for name in re.findall(r"def ([a-z]\w*)", code) if f".{name}(" not in tests]
    assert untested == ["launch", "first_session"]


def test_every_rule_that_the_shim_names_is_in_sparks_grammar():
    nodes = (
        node for name in ("grammar", "hooks") for node in ast.walk(ast.parse((INTERNALS / f"{name}.py").read_text()))
    )
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    named = {text for text in texts if re.fullmatch(r"([A-Z][a-z]+)+", text)}
    assert named - sparks_rules().keys() - {"Context"} == OUR_OWN_RULES - sparks_rules().keys()


def meaning_of(rule):
    tests = (
        ("is not in the catalog", grammar._NOT_IN_THE_CATALOG.fullmatch),
        ("names a schema", grammar._SCHEMA_RULE.fullmatch),
        ("names a function", grammar._FUNCTION_RULE.fullmatch),
        ("reads", grammar.READING_RULES.__contains__),
        ("creates", grammar.CREATING_RULES.__contains__),
        ("overwrites", grammar.OVERWRITING_RULES.fullmatch),
        ("changes the table", grammar.TABLE_CHANGING_RULES.fullmatch),
        ("changes rows", grammar.DATA_CHANGING_RULES.fullmatch),
    )
    return next((meaning for meaning, fits in tests if fits(rule)), "only names a table or a view")


def test_every_statement_that_holds_a_name_has_been_given_its_meaning():
    with_a_name = [rule for rule, compiled in sparks_rules().items() if b"identifierReference" in compiled]
    expected = {rule: meaning for meaning, rules in RULES.items() for rule in rules.split()}
    assert {rule: meaning_of(rule) for rule in with_a_name} == expected


@pytest.mark.parametrize("owner", LEFT_ALONE, ids=lambda owner: owner.__name__)
def test_every_public_method_has_a_hook_or_is_known_to_need_none(owner):
    def has_hook(name):
        member = inspect.getattr_static(owner, name)
        code = getattr(getattr(member, "__func__", member), "__code__", None)
        return code is not None and code.co_filename.startswith(str(INTERNALS))

    install_hooks()
    assert {name for name in dir(owner) if name[0] != "_" and not has_hook(name)} == set(LEFT_ALONE[owner].split())


def test_a_hook_for_a_method_that_has_gone_is_an_error():
    with pytest.raises(AttributeError, match="gone"):
        patching.wrap(DataFrameWriter, "gone", print)


@pytest.mark.parametrize(("owner", "method"), FIRST_PARAMETERS)
def test_parameters_keep_their_names_and_places(owner, method):
    expected = ["self", *FIRST_PARAMETERS[owner, method].split()]
    assert list(inspect.signature(getattr(owner, method)).parameters)[: len(expected)] == expected
