import subprocess

from testrack.builder.libraries import LibraryFinder
from testrack.builder.origins import Origins


def for_android(path, *links):
    path.parent.mkdir(parents=True, exist_ok=True)
    argv = [
        "aarch64-linux-gnu-gcc",
        "-xc",
        "/dev/null",
        "-xnone",
        "-shared",
        "-nostdlib",
        "-Wl,--no-as-needed",
    ]
    subprocess.run([*argv, f"-Wl,-soname,{path.name}", *links, "-o", path], check=True, timeout=120)
    return path


def test_an_android_program_gets_its_own_libraries_and_the_ndks_cpp_library_and_no_stub(tmp_path):
    source, sysroot = (
        tmp_path / "source",
        tmp_path / "ndk/toolchains/llvm/prebuilt/linux-x86_64/sysroot/usr/lib",
    )
    stubs = [
        for_android(sysroot / "aarch64-linux-android/28" / name)
        for name in ("libc.so", "libvulkan.so", "libz.so")
    ]
    cpp = for_android(sysroot / "aarch64-linux-android/libc++_shared.so")
    (sysroot / "a-first").mkdir()
    subprocess.run(
        ["gcc", "-shared", "-xc", "/dev/null", "-o", sysroot / "a-first/libc++_shared.so"], check=True
    )
    engine = for_android(source / "build/src/libengine.so", cpp, *stubs)
    for_android(source / "another build/libengine.so")
    program = for_android(source / "build/tests/t", engine, *stubs)
    (source / "build/CMakeCache.txt").write_text(
        f"CMAKE_TOOLCHAIN_FILE:FILEPATH={tmp_path}/ndk/build/cmake/android.toolchain.cmake"
    )

    found = LibraryFinder(Origins({".": source}), {}, []).needed_by(program)

    assert list(found.values()) == [engine, cpp]
    assert next(iter(found)) == "build/src/libengine.so"


def test_a_library_that_may_not_be_read_is_not_taken(tmp_path):
    secret = for_android(tmp_path / "hidden/libsecret.so")
    program = for_android(tmp_path / "source/t", secret, f"-Wl,-rpath,{secret.parent}")
    roots = {".": program.parent}
    assert list(LibraryFinder(Origins(roots), {}, []).needed_by(program).values()) == [secret]
    assert LibraryFinder(Origins(roots, lambda _: False), {}, []).needed_by(program) == {}


def test_a_projects_library_travels_though_its_name_is_like_a_systems(tmp_path):
    own = [for_android(tmp_path / name) for name in ("libvulkan_backend.so", "libutil.so", "liblog.so")]
    systems = [for_android(tmp_path / name) for name in ("libvulkan.so.1", "libutil.so.1", "libc.so.6")]
    program = for_android(tmp_path / "t", *own, *systems)
    assert list(LibraryFinder(Origins({".": tmp_path}), {}, []).needed_by(program).values()) == own
