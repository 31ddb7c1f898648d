"""When the data that checks refer to counts as changed."""

import zipfile

import pytest

from dqx_heal.settings.project import load_project
from dqx_heal.sources.files import local_files
from dqx_heal.sources.references import references_fingerprint
from dqx_heal_tests.support.store import Store, no_spark


def fingerprint(root, reference):
    Store(root, references={"shops": f"data/{reference}"})
    return references_fingerprint(load_project(root), "t", no_spark)


def write_folder(path, texts):
    path.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(texts):
        (path / f"part{number}.csv").write_text(text)


def write_archive(path, texts):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for number, text in enumerate(texts):
            archive.writestr(f"part{number}.csv", text)


@pytest.mark.parametrize(("reference", "write"), [("shops.csv", write_folder), ("shops.zip", write_archive)])
def test_every_file_of_a_reference_counts(tmp_path, reference, write):
    def after_writing(*shops):
        write(tmp_path / "data" / reference, [f"shop\n{shop}\n" for shop in shops])
        return fingerprint(tmp_path, reference)

    first, same, edited, added = (after_writing(*shops) for shops in ("ab", "ab", "ac", "acd"))
    assert first == same
    assert len({first, edited, added}) == 3


def test_a_single_file_is_known_by_its_digest(tmp_path):
    write_folder(tmp_path / "data", ["shop\na\n"])
    [file] = local_files(tmp_path / "data")
    assert fingerprint(tmp_path, "part0.csv") == file.digest
