import pytest
from check_includes import violations


def check(tmp_path, file, text):
    source = tmp_path / "src"
    headers = ["base/map.h", "obj/elf.h", "profile/model.h", "sys/proc.h", "sample/ring.h"]
    for name, content in {**dict.fromkeys(headers, ""), file: text}.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(content)
    return list(violations(source))


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("obj/a.c", '#include "base/map.h"'),
        ("obj/a.c", '#include "obj/elf.h"'),
        ("base/a.c", "#include <sys/stat.h>"),
        ("sample/kernel/a.bpf.c", '#include "sample/ring.h"'),
    ],
)
def test_own_folder_higher_rows_and_system_headers_are_allowed(tmp_path, file, text):
    assert check(tmp_path, file, text) == []


@pytest.mark.parametrize(
    "text",
    [
        '#include "sys/proc.h"',
        "#include <sys/proc.h>",
        '  #  include "../sys/proc.h"',
        '#include "base/../sys/proc.h"',
    ],
)
def test_a_lower_row_is_refused_however_it_is_spelt(tmp_path, text):
    assert check(tmp_path, "obj/a.h", f"\n{text}\n") == [
        "src/obj/a.h:2: obj (row 3) may not include from sys (row 4)"
    ]


def test_a_neighbour_in_the_same_row_is_refused(tmp_path):
    (violation,) = check(tmp_path, "obj/a.c", '#include "profile/model.h"')
    assert "from profile (row 3)" in violation


def test_a_new_folder_must_be_given_a_row(tmp_path):
    (violation,) = check(tmp_path, "misc/a.c", "")
    assert "misc has no row" in violation
