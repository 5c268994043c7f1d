#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""The text of --resets and its moments, against Python's zoneinfo. It needs no module.

The argument "every_zone" compares all of tzdata, as the step "zones" does.
"""

import calendar
import os
import re
import signal
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

sys.path.append(f"{os.environ['LEAKY_TESTS']}/../../../selftests/scripts")

from python_ktap import expect_eq, run_tests  # noqa: E402

MINUTE, HOUR, DAY, WEEK, MONTH = 60, 3600, 86400, 7 * 86400, 31 * 86400
SECOND_NS = 10**9


def utc(*fields):
    return int(datetime(*fields, tzinfo=timezone.utc).timestamp())


NOW = utc(2027, 1, 1)


def ask(questions, now=NOW, **options):
    lines = "".join(f"{now} {window} {text}\n" for window, text in questions)
    answers = subprocess.run("./calendar_print", input=lines, stdout=subprocess.PIPE, check=True,
                             encoding="utf-8", **options).stdout.splitlines()
    expect_eq(len(questions), len(answers))
    return answers


def runs_of(window, text, now=NOW):
    """Returns each run as a range of seconds."""
    name, *fields = ask([(window, text)], now)[0].split("|")
    expect_eq(text, name)
    runs = [range(first // SECOND_NS, (first + count * step) // SECOND_NS, step // SECOND_NS)
            for first, step, count in (map(int, each.split()) for each in fields)]
    assert all(before[-1] < after[0] for before, after in zip(runs, runs[1:]))
    assert runs[0][0] <= now - window and runs[-1][-1] >= now + 3652 * DAY
    return runs


def moments_of(*question):
    return [moment for run in runs_of(*question) for moment in run]


def compare_days(name, window, text, hour, minute, resets_on=lambda day: True, now=NOW):
    zone, seen = ZoneInfo(name), moments_of(window, f"{text}{hour:02}:{minute:02} {name}", now)
    start = datetime.fromtimestamp(seen[0] - 2 * DAY, zone).replace(hour=hour, minute=minute)
    days = (start + timedelta(n) for n in range((seen[-1] - seen[0]) // DAY + 5))
    wanted = {int(max(day.replace(fold=0).timestamp(), day.replace(fold=1).timestamp()))
              for day in days if resets_on(day)}
    wrong = {each for each in wanted if seen[0] <= each <= seen[-1]} ^ set(seen)
    assert not wrong, f"{name} {text}{hour}:{minute} differs at {min(wrong)}"


def compare_hours(name, minute):
    """Looks at each quarter of an hour around the runs' ends, and at one moment a week."""
    zone, runs = ZoneInfo(name), runs_of(HOUR, f":{minute:02} {name}")
    near = [run[-1] + 900 * n for run in runs[:-1] for n in range(-8, 17)]
    for moment in [*near, *range(runs[0][0], runs[-1][-1], WEEK)]:
        expect_eq((name, moment, datetime.fromtimestamp(moment, zone).minute == minute),
                  (name, moment, any(moment in run for run in runs)))
    assert all(run.step == HOUR for run in runs)


def is_sunday(day):
    return day.weekday() == calendar.SUNDAY


def is_day_of_month(number):
    return lambda day: day.day == min(number, calendar.monthrange(day.year, day.month)[1])


def test_summer_time_and_a_short_month_are_followed():
    days = moments_of(DAY, "00:00 America/Los_Angeles")
    expect_eq(utc(2027, 3, 15, 7), days[days.index(utc(2027, 3, 14, 8)) + 1])
    months = moments_of(MONTH, "31st 00:00 UTC")
    at = months.index(utc(2028, 1, 31))
    expect_eq([utc(2028, 2, 29), utc(2028, 3, 31)], months[at + 1:at + 3])


def test_a_time_that_is_skipped_or_repeated_means_the_later():
    assert utc(2027, 3, 14, 10, 30) in moments_of(DAY, "02:30 America/Los_Angeles")
    assert utc(2027, 11, 7, 9, 30) in moments_of(DAY, "01:30 America/Los_Angeles")


def test_shifts_at_midnight():
    compare_days("America/Havana", DAY, "", 0, 0)
    compare_days("America/Santiago", DAY, "", 23, 30)
    compare_days("Asia/Beirut", WEEK, "Sun ", 0, 0, is_sunday)


def test_shifts_of_half_an_hour():
    compare_days("Australia/Lord_Howe", DAY, "", 2, 15)
    compare_hours("Australia/Lord_Howe", 45)


def test_months_and_a_day_that_was_skipped():
    compare_days("Europe/Paris", MONTH, "30th ", 2, 30, is_day_of_month(30))
    compare_days("Pacific/Apia", DAY, "", 12, 0, now=utc(2011, 6, 1))


def test_minutes_go_on_through_a_shift():
    run, = runs_of(MINUTE, ":07 America/New_York")
    expect_eq((7, MINUTE), (run[0] % MINUTE, run.step))


def test_offsets_are_ahead_of_utc():
    expect_eq({DAY - 19800}, {each % DAY for each in moments_of(DAY, "00:00 UTC+05:30")})
    expect_eq({8 * HOUR}, {each % DAY for each in moments_of(DAY, "00:00 UTC-08:00")})


def test_a_clock_that_was_never_set_gets_a_calendar():
    answer, = ask([(DAY, "00:00 UTC+01:00")], now=5)
    assert answer.startswith(f"00:00 UTC+01:00|{23 * HOUR * SECOND_NS} "), answer


def test_usual_spellings():
    spellings = {
        (DAY, "00:00 UTC"): ["0:00 utc", "midnight GMT", "00:00:00Z", "12am UTC", " UTC 00:00\r",
                             "daily at 12:00 a.m. (UTC)", "00:00+00:00", "00:00\u00a0UTC"],
        (DAY, "12:00 Asia/Tokyo"): ["noon asia/tokyo", "every day at 12 PM, Asia/Tokyo time"],
        (DAY, "21:30:15 UTC-08:00"): ["9:30:15pm UTC-8", "21:30:15 -0800", "21:30:15 GMT - 08:00"],
        (WEEK, "Mon 09:00 UTC"): ["Mondays at 9am UTC", "09:00 UTC on monday", "MON, 9:00 Z"],
        (WEEK, "Sun 00:00 UTC"): ["Sunday UTC"],
        (MONTH, "1st 00:00 UTC"): ["1st UTC", "midnight UTC on the first day of each month"],
        (MONTH, "31st 00:00 UTC"): ["last day of the month UTC"],
        (MONTH, "12th 00:00 UTC"): ["12TH UTC"],
        (MONTH, "22nd 00:00 UTC"): ["monthly on the 22nd, UTC"],
        (HOUR, ":30 UTC"): [":30:00 UTC", "at :30 past the hour UTC"],
        (HOUR, ":00:30 UTC"): [],
        (MINUTE, ":30 UTC"): ["every minute at :30 UTC"],
    }
    for (window, clean), typed in spellings.items():
        first, *others = ask([(window, text) for text in [clean, *typed]])
        expect_eq(clean, first.split("|")[0])
        for text, answer in zip(typed, others):
            assert answer == first, f"{text}: {answer[:200]}"


def expect_refusals(cases, **options):
    for (_, text, cause), answer in zip(cases, ask([case[:2] for case in cases], **options)):
        assert re.match(f"refused: .*{cause}", answer), f"{text}: {answer[:200]}"


def test_refusals_name_the_cause():
    expect_refusals([
        (MONTH, "00:00 Asia/Tokyo", "once each month, such as '1st 00:00 Asia/Tokyo'"),
        (MONTH, "Mon 00:00 UTC", "once each month"), (MONTH, "1st daily UTC", "once each month"),
        (WEEK, "00:00 UTC", "'Mon 00:00 UTC'"), (DAY, "1st 00:00 UTC", "once each day"),
        (DAY, ":00 UTC", "once each day"), (DAY, "", "once each day"),
        (HOUR, "00:00 UTC", "once each hour"), (MINUTE, ":00:30 UTC", "one time"),
        (30 * DAY, "1st 00:00 UTC", "30d follows no calendar"),
        (DAY, "9am", "zone is missing; write '09:00 UTC'"),
        (DAY, "00:00 PST", "ambiguous.*America/Los_Angeles"), (DAY, "00:00 est", "New_York"),
        (DAY, "00:00 UTC Asia/Tokyo", "unexpected 'Asia/Tokyo'"),
        (WEEK, "Mon Tue UTC", "one day"), (DAY, "00:00, 12:00 UTC", "one time"),
        *((MONTH, f"{day} UTC", "no month has") for day in ("0th", "32nd")),
        *((DAY, f"{time} UTC", "00:00 to 23:59")
          for time in ("24:00", "9", "0900", "9:5", "9:60", "9.30", "13pm", "0pm", "9:00:60")),
        *((DAY, f"00:00 UTC{offset}", "expected an offset") for offset in ("+", "+15", "-0160")),
        *((DAY, f"00:00 {zone}", "unknown zone")
          for zone in ("Mars/Olympus", "America", "America/", "/etc/localtime", "localtime",
                       "../zoneinfo/UTC", "right/UTC", "zone.tab", "XYZ5", "A" * 900)),
    ])


def test_a_zone_that_cannot_be_read_is_never_utc():
    paris = (DAY, "00:00 Europe/Paris")
    with tempfile.TemporaryDirectory() as folder:
        expect_refusals([(*paris, "install tzdata")], env={"TZDIR": folder})
        expect_refusals([(*paris, "cannot run zdump")], env={"PATH": folder})
        expect_eq(ask([(DAY, "00:00 UTC")]),
                  ask([(DAY, "00:00 UTC")], env={"PATH": folder, "TZDIR": folder}))
        cut_short = Path(folder, "zdump")
        cut_short.write_text("#!/bin/sh\nprintf '\\nTZ=\"x\"\\n-\\t-\\t+01\\tCET\\n'\n")
        cut_short.chmod(0o755)
        expect_refusals([(*paris, "did not list")], env={"PATH": folder})


def test_the_caller_s_zone_and_signals_do_not_matter():
    paris = [(DAY, "00:00 Europe/Paris")]
    expect_eq(ask(paris), ask(paris, env={**os.environ, "TZ": "Asia/Tokyo"},
                              preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)))


def every_zone():
    """The weeks go past 2038, where tzdata has only rules and no lists."""
    # These names are refused, or read as offsets.
    names = sorted(name for name in available_timezones()
                   if not re.match("localtime|GMT|[EM]ST$", name))
    assert len(names) > 400
    for name in names:
        for hour, minute in (0, 0), (1, 45), (2, 30), (23, 30):
            compare_days(name, DAY, "", hour, minute)
        compare_days(name, WEEK, "Sun ", 2, 0, is_sunday, now=utc(2035, 7, 1))
        compare_days(name, MONTH, "31st ", 0, 0, is_day_of_month(31))
        compare_hours(name, 0)
    print(f"# {len(names)} zones")


run_tests(globals())
