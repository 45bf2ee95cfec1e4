import os

import pytest

from sitekin.io.storage import atomic_write


def test_a_file_is_replaced_only_at_the_end_and_its_side_files_are_dropped(tmp_path):
    (file := tmp_path / "a.txt").write_text("old")
    with atomic_write(file) as partial:
        partial.write_text("new")
        partial.with_name("side.txt").touch()
        assert file.read_text() == "old"
    assert (file.read_text(), list(tmp_path.iterdir())) == ("new", [file])


def test_a_failed_write_leaves_what_was_there(tmp_path):
    def fail():
        with atomic_write(file) as partial:
            partial.write_text("half")
            raise KeyboardInterrupt

    (file := tmp_path / "a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail()
    assert (file.read_text(), list(tmp_path.iterdir())) == ("old", [file])


def test_of_two_writers_of_a_folder_the_quicker_wins(tmp_path):
    folder = tmp_path / "cache" / "chips"
    with atomic_write(folder, parents=True) as slow, atomic_write(folder) as quick:
        for name, partial in {"slow": slow, "quick": quick}.items():
            partial.mkdir()
            (partial / name).touch()
    assert sorted(folder.parent.rglob("*")) == [folder, folder / "quick"]


def test_a_missing_folder_is_not_made_unasked(tmp_path):
    with pytest.raises(FileNotFoundError), atomic_write(tmp_path / "removed" / "a.txt"):
        pass
    assert not any(tmp_path.iterdir())


def test_a_durable_file_is_on_the_disk_before_it_has_its_name(tmp_path, monkeypatch):
    file, was_named = tmp_path / "a.txt", []
    monkeypatch.setattr(os, "fsync", lambda _: was_named.append(file.exists()))
    with atomic_write(file, durable=True) as partial:
        partial.touch()
    assert was_named == [False]
