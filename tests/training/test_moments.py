from datetime import datetime

import pytest

from handful.images.capture import UNKNOWN, Capture
from handful.training.moments import Moment, moment_of

AFTERNOON = 13 * 3600 + 4 * 60 + 5


@pytest.mark.parametrize(
    ("cells", "day", "seconds"),
    [
        ({"timestamp": "2024-05-01T13:04:05.250+02:00"}, "2024-05-01", AFTERNOON),
        ({"datetimeoriginal": "2024:05:01 13:04:05"}, "2024:05:01", AFTERNOON),
        ({"date taken": "5/1/2024 1:04:05 PM"}, "5/1/2024", AFTERNOON),
        ({"date taken": "5/1/2024 12:04 AM"}, "5/1/2024", 240),
        ({"time": "13:04:05", "date": "01.05.2024"}, "01.05.2024", AFTERNOON),
        ({"timestamp": "1714568645000"}, "19844", AFTERNOON),
        ({"date": "20240501", "time": "130405"}, "20240501", None),
        ({"time": "12.5"}, "", None),
        ({"date": "unknown", "updated_at": "2024-05-01 13:04:05"}, "", None),
    ],
)
def test_times_are_read_as_tools_write_them(cells, day, seconds):
    assert moment_of(UNKNOWN, cells) == Moment("", day, seconds)


def test_a_file_knows_its_time_better_than_a_table():
    capture = Capture("Trap", datetime(2024, 5, 1, 13, 4, 5))
    assert moment_of(capture, {"date": "2020-01-01"}) == Moment("Trap", "2024-05-01", AFTERNOON)
