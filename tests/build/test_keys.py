"""Which libraries there are, and what makes one out of date."""

import dataclasses
import re
import shutil

import pytest
import torch

from torch_paddle_ops._build import cache, libraries, sources

from .helpers import answer


def every_library():
    isa = libraries.chosen_isa()
    return [libraries.operators(), *libraries.all_cpu_kernels(isa), libraries.cuda_launchers()]


def test_a_key_covers_the_included_files_and_no_others(read_probe, probe_sources):
    before = read_probe().key
    (probe_sources / "probe/unused.h").write_text("constexpr int kOther = 1;\n")
    assert read_probe().key == before
    (probe_sources / "probe/value.h").write_text("constexpr int kAnswer = 43;\n")
    assert read_probe().key != before


def test_a_key_covers_the_flags_and_no_path(probe, probe_sources, tmp_path):
    assert dataclasses.replace(probe, flags=("-O1",)).key != probe.key
    moved = sources.Snapshot(shutil.move(probe_sources, tmp_path / "elsewhere"))
    assert dataclasses.replace(probe, snapshot=moved).key == probe.key


def test_an_upgrade_of_torch_changes_the_operators_alone(monkeypatch):
    before = {library.key for library in every_library()}
    monkeypatch.setattr(torch.version, "git_version", "another")
    assert [each.name for each in every_library() if each.key not in before] == ["operators"]


def test_editing_a_kernel_changes_its_family_alone():
    for family, files in libraries.cpu_families().items():
        changed = {each.name.split("-")[0] for each in every_library() if files[0] in each.files}
        assert changed == {family}


def test_every_source_is_in_some_library():
    compiled = {name for library in every_library() for name in library.compiled}
    assert compiled == {name for name in sources.AT_IMPORT.files if name.endswith(".cpp")}


def test_each_file_or_folder_of_linalg_is_a_family(monkeypatch):
    names = ["cpu/linalg/qr.cpp", "cpu/linalg/lu/a.cpp", "cpu/linalg/lu/b.cpp", "cpu/linalg/x.h"]
    monkeypatch.setattr(sources.AT_IMPORT, "files", dict.fromkeys(names, b""))
    families = libraries.cpu_families()
    assert families.keys() == {"contraction", "map", "qr", "lu"}
    assert families["qr"] + families["lu"] == tuple(names[:3])


def test_the_dtypes_are_in_the_order_of_the_kernels():
    listed = re.search(
        r"enum class DType \{(.*?)\}", sources.AT_IMPORT.files["core/dtype.h"].decode()
    )
    assert re.findall(r"\w+", listed[1]) == libraries.DTYPES


def test_a_late_build_uses_the_sources_that_were_imported(probe, probe_sources):
    (probe_sources / "probe/value.h").write_text("constexpr int kAnswer = 43;\n")
    assert answer(cache.build(probe)) == 42


@pytest.mark.parametrize("change", ["version", "arguments"])
def test_another_compiler_rebuilds(probe, use_compiler, monkeypatch, change):
    script = use_compiler(version="1")
    first = cache.build(probe)
    monkeypatch.setenv("CXX", f"env {use_compiler(version='1')}")  # elsewhere, behind a launcher
    assert cache.find(probe) == first
    if change == "version":
        use_compiler(version="2")
    else:
        monkeypatch.setenv("CXX", f"{script} -g")
    assert cache.find(probe) is None and cache.build(probe) != first


def test_an_earlier_library_serves_when_its_compiler_is_gone(probe, use_compiler, monkeypatch):
    built = cache.build(probe)
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert cache.find(probe) == cache.build(probe) == built
    use_compiler(then="echo too old; exit 1")
    assert cache.build(probe) == built
    use_compiler().write_text("#!/no/such/interpreter\n")
    assert cache.build(probe) == built


def test_a_prebuilt_library_serves_any_compiler_and_only_its_torch(
    probe, use_compiler, tmp_path, monkeypatch
):
    old = dataclasses.replace(probe, environment=libraries.operators().environment)
    shutil.move(cache.build(old), tmp_path)
    monkeypatch.setattr(cache, "PREBUILT", tmp_path)
    use_compiler(version="2")
    assert cache.find(old).parent == tmp_path
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion("3.0.0"))
    new = dataclasses.replace(probe, environment=libraries.operators().environment)
    assert cache.find(new) is None
