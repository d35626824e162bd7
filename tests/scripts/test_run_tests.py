from run_tests import Results, add_cmocka_output, add_junit_report, fail_unexpected_skips


def test_cmocka_tests_count_once_though_the_summary_repeats_them():
    results = Results()
    output = """\
[       OK ] good
[  SKIPPED ] absent
[  FAILED  ] bad
[  PASSED  ] 1 test(s).
[  SKIPPED ] 1 test(s), listed below:
[  SKIPPED ] absent
[  FAILED  ] 1 test(s), listed below:
[  FAILED  ] bad
"""
    add_cmocka_output(results, "a", output, 1)
    assert results == Results(passed=["a::good"], failed=["a::bad"], skipped=["a::absent"])


def test_a_program_that_dies_after_passing_or_runs_nothing_has_failed():
    results = Results()
    add_cmocka_output(results, "leaks", "[       OK ] good\n", 23)
    add_cmocka_output(results, "empty", "", 0)
    assert results.failed == ["leaks (exit status 23)", "empty (ran no test)"]


def test_an_error_in_a_fixture_is_a_failure():
    results = Results()
    cases = {"good": "", "bad": "<failure/>", "broken": "<error/>", "absent": "<skipped/>"}
    report = "".join(
        f'<testcase classname="tests.a" name="{name}">{child}</testcase>'
        for name, child in cases.items()
    )
    add_junit_report(results, f"<testsuite>{report}</testsuite>")
    assert results == Results(["a::good"], ["a::bad", "a::broken"], ["a::absent"])


def test_a_skip_is_expected_only_in_its_own_environment():
    results = Results(skipped=["a::one[bpf]", "a::two"])
    fail_unexpected_skips(results, "# why\nhost a::one* # why\nguest a::two\n", "host")
    assert results.skipped == ["a::one[bpf]"]
    assert [name.split()[0] for name in results.failed] == ["a::two"]
