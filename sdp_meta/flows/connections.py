"""A connection's options with its secrets filled in. The values go to Spark and nowhere else."""

from pyspark.sql import SparkSession

from sdp_meta.flows.errors import FlowError
from sdp_meta.plan.queries import Connection, EventHubLogin, Secret

_LOGIN_MODULE = "kafkashaded.org.apache.kafka.common.security.plain.PlainLoginModule"


def connection_options(spark: SparkSession, connection: Connection) -> dict[str, str]:
    options = {option: _value_of(spark, secret) for option, secret in connection.secrets.items()}
    if connection.event_hub:
        options["kafka.sasl.jaas.config"] = _jaas_config(spark, connection.event_hub)
    return options | connection.options


def _jaas_config(spark: SparkSession, login: EventHubLogin) -> str:
    password = (
        f"Endpoint=sb://{login.namespace}.servicebus.windows.net/;"
        f"SharedAccessKeyName={login.policy};SharedAccessKey={_value_of(spark, login.secret)}"
    )
    escaped = password.replace("\\", "\\\\").replace('"', '\\"')
    return f'{_LOGIN_MODULE} required username="$ConnectionString" password="{escaped}";'


def _value_of(spark: SparkSession, secret: Secret) -> str:
    try:
        from pyspark.dbutils import DBUtils
    except ImportError:
        message = f"The secret '{secret.key}' of scope '{secret.scope}' needs dbutils, which open-source Spark lacks."
        raise FlowError(message) from None
    return str(DBUtils(spark).secrets.get(secret.scope, secret.key))
