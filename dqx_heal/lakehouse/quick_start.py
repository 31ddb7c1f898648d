"""Shortening the first seconds of a Spark that we started, which on little data are most of a run."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from threading import Thread
from typing import Any

from py4j.java_gateway import JavaClass, JavaMember
from py4j.protocol import Py4JError
from pyspark.sql import SparkSession

_OFTEN_CALLED = ("functions", "org.apache.spark.sql.functions", "PythonUtils", "PythonSQLUtils")
_CASE_TABLES = "org.apache.spark.sql.catalyst.util.CollationAwareUTF8String"  # built at the first upper or lower


class _RememberingClass(JavaClass):  # type: ignore[misc]
    """For each Column, PySpark asks the JVM anew what a class is, and then what its method is."""

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        if isinstance(found, JavaMember):
            setattr(self, name, found)
        return found


@contextmanager
def importing(*modules: str) -> Iterator[None]:
    """While the JVM starts, Python would only wait. An import that fails here fails again where it is needed."""
    with ThreadPoolExecutor(1) as beside:
        for name in modules:
            beside.submit(import_module, name)
        yield


def hasten(spark: SparkSession) -> SparkSession:
    jvm: Any = spark._jvm
    for name in _OFTEN_CALLED:
        if isinstance(found := getattr(jvm, name), JavaClass):
            vars(jvm)[name] = _RememberingClass(found._fqn, found._gateway_client)
    Thread(target=_build_case_tables, args=[jvm], daemon=True).start()
    return spark


def _build_case_tables(jvm: Any) -> None:
    with suppress(Py4JError):  # the run may be over first
        jvm.java.lang.Class.forName(_CASE_TABLES)
