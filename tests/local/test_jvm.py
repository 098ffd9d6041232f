"""The short cuts of the local JVM give the answers that the long way does."""

from py4j.java_gateway import java_import

from sdp_meta.local import plain_session


def test_a_short_java_name_follows_a_new_import():
    view = plain_session()._sc._gateway.new_jvm_view()
    java_import(view, "java.util.*")
    assert view.Date._fqn == view.Date._fqn == "java.util.Date"
    java_import(view, "java.sql.Date")
    assert view.Date._fqn == "java.sql.Date"


def test_a_static_field_is_read_anew():
    jvm = plain_session()._jvm
    system, original = jvm.java.lang.System, getattr(jvm.java.lang.System, "in")
    try:
        system.setIn(jvm.java.io.ByteArrayInputStream(b"x"))
        assert getattr(system, "in").available() == 1
    finally:
        system.setIn(original)


def test_hadoop_keeps_its_core_defaults_and_none_of_yarn():
    settings = plain_session()._jsparkSession.sessionState().newHadoopConf()
    assert settings.get("fs.defaultFS") == "file:///"
    assert settings.getPropsWithPrefix("yarn.").isEmpty()
