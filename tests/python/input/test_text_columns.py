"""Strings that denote numbers or times give the model of the typed column, or a clear error."""

import datetime as dt
import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import densewood as dw
from support.estimators import (
    ALL_CASES,
    add_noise,
    assert_bitwise_equal,
    parametrize_cases,
    predict_all,
)

ROW_COUNT = 200
RNG = np.random.default_rng(0)
STEPS = RNG.integers(0, 5000, ROW_COUNT).tolist()
SIGNAL = add_noise(np.array(STEPS) / 1250 - 2)
AMOUNTS = [step * 37.25 - 5000 for step in STEPS]
INTEGERS = [step * 10 for step in STEPS]
DATES = [dt.date(2010, 1, 1) + dt.timedelta(step) for step in STEPS]
MONTHS = [date.replace(day=1) for date in DATES]
DATETIMES = [dt.datetime(2010, 1, 1) + dt.timedelta(minutes=1447 * step) for step in STEPS]
INSTANTS = [time.replace(tzinfo=dt.timezone.utc) for time in DATETIMES]
DURATIONS = [dt.timedelta(seconds=61 * step - 5000) for step in STEPS]
TIMES = [dt.time(step // 220, step % 60) for step in STEPS]
SWAP_SEPARATORS = str.maketrans(",.", ".,")

#: The typed values, and the function or format string that spells one.
SPELLINGS = {
    "decimal": (AMOUNTS, str),
    "integer": (INTEGERS, str),
    "64-bit integer": ([2**62 + step for step in STEPS], str),
    "exponent": (AMOUNTS, "{:.9E}"),
    "padded": (INTEGERS, "\u00a0{} "),
    "minus sign": (AMOUNTS, lambda value: str(value).replace("-", "−")),
    "boolean": ([step > 2500 for step in STEPS], lambda value: str(value).upper()),
    "thousands": (AMOUNTS, "{:,}"),
    "whole thousands": (INTEGERS, "{:,}"),
    "spaced thousands": (AMOUNTS, lambda value: f"{value:,}".replace(",", "\u202f")),
    "decimal comma": (AMOUNTS, lambda value: f"{value:,}".translate(SWAP_SEPARATORS)),
    "dollars": (INTEGERS, "${:,}"),
    "accounting": (AMOUNTS, lambda value: f"(${-value:,})" if value < 0 else f"${value:,}"),
    "euros": (AMOUNTS, lambda value: f"{value:,.2f} €".translate(SWAP_SEPARATORS)),
    "percent": (AMOUNTS, "{}%"),
    "unit": (INTEGERS, "{} kg"),
    "rupees": (AMOUNTS, lambda value: f"Rs. {value:,}".replace("Rs. -", "-Rs. ")),
    "attached rupees": (INTEGERS, "Rs.{}"),
    "square meters": (AMOUNTS, "{} m2"),
    "unit with a power": (INTEGERS, "{}kg/m3"),
    "unit of two words": (INTEGERS, "{} sq ft"),
    "date without separators": (DATES, "{:%d%m%Y}"),
    "basic ISO datetime": (DATETIMES, "{:%Y%m%dT%H%M%S}"),
    "ISO date": (DATES, str),
    "year first": (DATES, "{:%Y/%m/%d}"),
    "day first": (DATES, "{:%d.%m.%Y}"),
    "month first": (DATES, "{0.month}/{0.day}/{0.year}"),
    "month name": (DATES, "{:%d %b %Y}"),
    "weekday": (DATES, "{:%A, %B %d, %Y}"),
    "year 9999": ([dt.date.max, *DATES[1:]], str),
    "month": (MONTHS, "{:%Y-%m}"),
    "named month": (MONTHS, "{:%b %Y}"),
    "quarter": (
        [date.replace(month=(date.month - 1) // 3 * 3 + 1) for date in MONTHS],
        lambda date: f"{date.year}Q{date.month // 3 + 1}",
    ),
    "ISO datetime": (DATETIMES, "{:%Y-%m-%dT%H:%M:%S.%f}"),
    "12-hour datetime": (DATETIMES, "{:%m/%d/%Y %I:%M %p}"),
    "UTC": (INSTANTS, "{:%Y-%m-%dT%H:%M:%SZ}"),
    "offset": (INSTANTS, lambda time: str(time.astimezone(dt.timezone(dt.timedelta(hours=5.5))))),
    "time of day": (TIMES, "{:%H:%M}"),
    "Python duration": (DURATIONS, str),
    "pandas duration": (DURATIONS, lambda value: str(pd.Timedelta(value))),
}


def build_columns(values, spelling, marker="n/a"):
    """The typed frame and the frame of strings, both missing in every 50th row."""
    spell = spelling.format if isinstance(spelling, str) else spelling
    typed = [None if row % 50 == 7 else value for row, value in enumerate(values)]
    strings = [marker if value is None else spell(value) for value in typed]
    return pl.DataFrame({"x": typed}), pl.DataFrame({"x": strings})


def fit_booster(X, y=SIGNAL, **params):
    return dw.BoostingRegressor(n_estimators=5, early_stopping=False, **params).fit(X, y)


def is_categorical(strings):
    """Only a categorical feature accepts an arbitrary label with a digit."""
    model = fit_booster(pl.DataFrame({"x": strings}), np.arange(len(strings)))
    try:
        model.predict({"x": "label 7"})
    except ValueError:
        return False
    return True


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling_gives_model_of_typed_column(name):
    typed, strings = build_columns(*SPELLINGS[name])
    expected = fit_booster(typed).predict(typed)
    model = pickle.loads(pickle.dumps(fit_booster(strings)))
    assert_bitwise_equal(model.predict(strings), expected)
    assert_bitwise_equal(model.predict(typed), expected)
    single_rows = [model.predict(row) for row in strings[:20].iter_rows(named=True)]
    assert_bitwise_equal(np.concatenate(single_rows), expected[:20])
    assert model.check_input(typed)["out_of_range"].item() == 0


@pytest.mark.parametrize(
    ("values", "spelling"), [(DATES, "%Y%m%d"), (MONTHS, "%Y%m"), (DATETIMES, "%Y%m%d%H%M%S")]
)
def test_digits_that_all_are_dates_give_model_of_typed_column(values, spelling):
    typed, strings = build_columns(values, lambda value: value.strftime(spelling), marker=None)
    assert_bitwise_equal(fit_booster(strings).predict(strings), fit_booster(typed).predict(typed))


@pytest.mark.parametrize("marker", ["", " ", "?", "--", "NA", "NULL", "#DIV/0!", "\\N", "pending"])
def test_marker_is_missing(marker):
    for values in (AMOUNTS, INTEGERS, DATES):
        typed, strings = build_columns(values, str, marker)
        expected = fit_booster(typed).predict(typed)
        assert_bitwise_equal(fit_booster(strings).predict(strings), expected)


@parametrize_cases(ALL_CASES)
def test_every_estimator_reads_csv_like_typed_table(case, tmp_path):
    columns = [build_columns(AMOUNTS, str), build_columns(DATES[::-1], str, "?")]
    typed, strings = (
        pl.DataFrame({"area": area["x"], "day": day["x"]})
        for area, day in zip(*columns, strict=True)
    )
    typed_model, text = case.fit(typed, SIGNAL), strings.write_csv()
    expected = predict_all(typed_model, typed)
    case.fit(pl.read_csv(io.StringIO(text)), SIGNAL).save(tmp_path / "model.dw")
    for model in (typed_model, dw.load(tmp_path / "model.dw")):
        for X in (typed, strings, pd.read_csv(io.StringIO(text)), strings.to_dicts()):
            assert_bitwise_equal(predict_all(model, X), expected)
        for missing in (None, "n/a"):
            assert_bitwise_equal(
                predict_all(model, {"area": missing, "day": missing}),
                predict_all(typed_model, typed.clear(1)),
            )


def test_expression_reads_each_batch_in_fitted_format():
    typed, strings = build_columns(*SPELLINGS["month first"])
    mean = dw.expr(fit_booster(strings)).mean()
    # In these rows alone, the day and the month could be swapped.
    is_ambiguous = typed["x"].dt.day() <= 12
    actual = strings.filter(is_ambiguous).lazy().select(mean).collect(engine="streaming")
    assert actual.equals(typed.filter(is_ambiguous).select(mean))


@pytest.mark.parametrize("estimator", [dw.BoostingRegressor, dw.PartitionTreeRegressor])
def test_explanation_mixes_strings_with_typed_background(estimator):
    columns = [build_columns(AMOUNTS, "{:,}"), build_columns(DATETIMES[::-1], str)]
    typed, strings = (
        pl.DataFrame({"area": area["x"], "day": day["x"]})
        for area, day in zip(*columns, strict=True)
    )
    model = estimator().fit(strings, SIGNAL)
    expected = model.explain(typed[:1], typed[:20])
    for row in (strings[:1].select("day", "area"), strings.row(0, named=True)):
        actual = model.explain(row, typed[:20])
        assert_bitwise_equal(actual.values, expected.values)
        assert actual.data.rows() == expected.data.rows()


def test_objects_mix_values_with_markers():
    for values in (AMOUNTS, DATES):
        typed, _ = build_columns(values, str)
        mixed = pd.DataFrame({"x": ["-" if value is None else value for value in typed["x"]]})
        assert_bitwise_equal(fit_booster(mixed).predict(mixed), fit_booster(typed).predict(typed))


@pytest.mark.parametrize(
    ("strings", "value"),
    [
        ([f"{date:%m}/01/{date:%Y}" for date in DATES], "/01/20"),
        ([f"{date:%m/%d/%y}" for date in DATES], f"{DATES[0]:%m/%d/%y}"),
        ([f"{date:%d/%m/%Y}" for date in DATES[1:]] + ["12/31/2020"], "12/31/2020"),
        ([str(date) for date in DATES[1:]] + ["2020-02-30"], "2020-02-30"),
        ([f"{time} EST" for time in DATETIMES], "EST"),
        ([str(time) for time in DATETIMES[1:] + INSTANTS[:1]], r"\+00:00"),
        ([time.ctime() for time in DATETIMES], DATETIMES[0].ctime()),
        ([f"{time:%Y-%m-%d %H}" for time in DATETIMES], f"{DATES[0].year}"),
        ([f"{date.day}. März {date.year}" for date in DATES], "März"),
        ([f"{value} per sq ft" for value in AMOUNTS], "sq ft"),
        ([f"{date:%m/%d}" for date in DATES], f"{DATES[0]:%m/%d}"),
        ([f"{date:%m-%d}" for date in DATES], f"{DATES[0]:%m-%d}"),
        ([f"{date:%m/%y}" for date in DATES], f"{DATES[0]:%m/%y}"),
        ([f"{date.day}-{date:%b}" for date in DATES], f"{DATES[0]:%b}"),
        ([f"{step // 60}h {step % 60}m" for step in STEPS], "h "),
        ([f"Rs. {step}/-" for step in STEPS], "Rs"),
        ([f"${step}K" for step in STEPS], "K"),
        ([f"{step + 1000:,}" for step in STEPS], ","),
        ([f"${step}" for step in STEPS[1:]] + ["€5"], "€5"),
        ([str(value) for value in AMOUNTS[1:]] + ["<5"], "<5"),
        ([str(value) for value in INTEGERS[1:]] + ["about 120"], "about 120"),
        ([str(value) for value in INTEGERS[1:]] + ["5k"], "5k"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ambiguous_column_raises_error_with_name_value_and_remedy(strings, value):
    X = pl.DataFrame({"sale": strings})
    with pytest.raises(ValueError, match=f'"sale" holds the string "[^"]*{value}.*convert the col'):
        fit_booster(X)
    fit_booster(X, categorical_features=["sale"])


def test_unreadable_value_at_prediction():
    typed, strings = build_columns(AMOUNTS, str)
    typed_model, model = fit_booster(typed), fit_booster(strings)
    assert model.predict({"x": "pending"}) == model.predict({"x": None})
    for fitted, text in ((typed_model, "pending"), (typed_model, "1,250"), (model, "1,250")):
        with pytest.raises(ValueError, match=f'"x" held numbers .* "{text}" at row 1'):
            fitted.predict({"x": ["1", text]})
    with pytest.raises(ValueError, match='"x" held dates .* "01/02/2020"'):
        fit_booster(build_columns(DATES, str)[1]).predict({"x": "01/02/2020"})


CODES = np.arange(600) % 60
CATEGORIES = {
    "leading zeros": [f"{code:05}" for code in CODES] + ["n/a"],
    "repeated digits": [str(code) for code in CODES],
    "fixed length": [str(10_000 + 7 * row) for row in range(600)],
    "few numbers and a word": ["1", "2", "3", "4", "5", "studio"] * 20,
    "few numbers and a range": ["0", "1", "2", "3+"] * 20,
    "ratios": ["16:9", "4:3", "21:9"] * 20,
    "eight digits": [str(19_770_000 + 7 * row) for row in range(600)],
    "six digits": [f"{code // 12 + 1:02}{code % 12 + 1:02}01" for code in CODES],
    "scores": [f"{code // 8}-{code % 8}" for code in CODES],
    "blood pressures": [f"{100 + code}/{60 + code % 9}" for code in CODES],
    "identifiers": [f"row {row}" for row in range(600)],
    "invoices": [f"C{row}" if row % 20 == 0 else str(row) for row in range(600)],
    "addresses": [f"{row} Street{chr(65 + row % 26)}" for row in range(600)],
    "phone numbers": [f"555-{row + 100}-{row + 1000}" for row in range(600)],
    "versions": [f"{code % 7 + 1}.{code % 9 + 1}.{code % 20}" for code in CODES],
    "diagnoses": [f"{chr(65 + row % 26)}{row % 90 + 10}.{row % 7}" for row in range(600)],
    "order numbers": [f"{date}-{row:04}" for row, date in enumerate(DATES)],
    "Categorical": pl.Series(list(map(str, AMOUNTS)), dtype=pl.Categorical),
}


@pytest.mark.parametrize("name", CATEGORIES)
def test_codes_and_labels_stay_categories(name):
    assert is_categorical(CATEGORIES[name])


def test_digits_that_rarely_repeat_are_numbers():
    assert not is_categorical(list(map(str, INTEGERS)))


def test_categories_match_between_numbers_and_strings():
    codes = np.arange(ROW_COUNT) % 4
    y = add_noise(codes % 2)
    model = fit_booster({"x": np.array(["0", "1", "2", "3+"])[codes]}, y)
    assert_bitwise_equal(model.predict({"x": [2.0, 1.0]}), model.predict({"x": ["2", "1"]}))
    model = fit_booster({"x": codes}, y, categorical_features=["x"])
    assert_bitwise_equal(
        model.predict({"x": ["2", " 1.0", "?"]}), model.predict({"x": [2, 1, None]})
    )
    with pytest.raises(ValueError, match='"x" held numbers .* "two" at row 0'):
        model.predict({"x": "two"})


def test_honest_fit_infers_format_from_all_rows():
    # Only one date shows that the day comes first.
    dates = [date.replace(day=1 + date.day % 12) for date in DATES[1:]] + [dt.date(2020, 1, 31)]
    typed, strings = build_columns(dates, "{:%d/%m/%Y}")
    for seed in range(4):
        actual, expected = (
            dw.HonestTreeRegressor(random_state=seed).fit(X, SIGNAL).predict(X)
            for X in (strings, typed)
        )
        assert_bitwise_equal(actual, expected)


@pytest.mark.parametrize("estimator", [dw.BoostingRegressor, dw.PartitionTreeRegressor])
def test_outcome_weights_and_terms_are_read_from_strings(estimator):
    rng = np.random.default_rng(1)
    typed = pl.DataFrame(
        {"x": AMOUNTS, "years": rng.integers(1, 4, ROW_COUNT), "base": rng.random(ROW_COUNT)}
    )
    y = pl.Series("y", [None, *(SIGNAL[1:] + 5).tolist()])
    weights = pl.Series([0, *rng.integers(1, 3, ROW_COUNT - 1).tolist()])
    strings = typed.cast(pl.String), y.cast(pl.String).fill_null("n/a"), weights.cast(pl.String)
    for terms in ({"exposure": "years"}, {"offset": "base", "categorical_features": "years"}):
        model, expected = (
            estimator(**terms).fit(*strings),
            estimator(**terms).fit(typed, y, weights),
        )
        assert_bitwise_equal(model.predict(strings[0]), expected.predict(typed))
    assert model.score(*(part[1:] for part in strings)) == expected.score(
        typed[1:], y[1:], weights[1:]
    )
    with pytest.raises(ValueError, match="y has 1 missing .* row 0"):
        estimator().fit(typed, strings[1])
    with pytest.raises(ValueError, match=r"y holds strings such as '1,234' \(row 0\).*convert it"):
        estimator().fit(typed, ["1,234"] * ROW_COUNT)
    with pytest.raises(ValueError, match='exposure column "years" .* "1,5"'):
        estimator(exposure="years").fit(typed.with_columns(years=pl.lit("1,5")), SIGNAL + 5)


@pytest.mark.parametrize("name", ["dollars", "decimal comma", "euros", "percent"])
def test_outcome_may_have_separators_and_a_unit(name):
    typed, strings = (frame["x"] for frame in build_columns(*SPELLINGS[name]))
    X, y = {"x": np.array(STEPS)[typed.is_not_null()]}, strings.filter(typed.is_not_null())
    assert_bitwise_equal(
        fit_booster(X, y).predict(X), fit_booster(X, typed.drop_nulls()).predict(X)
    )


def test_error_for_absent_column_names_its_other_spelling():
    model = fit_booster({"area": AMOUNTS, "rooms": STEPS})
    with pytest.raises(ValueError, match='lacks the column "rooms".*rename " Rooms"'):
        model.predict(pl.DataFrame({"area": [1], " Rooms": [2], "note": ["unused"]}))


def test_copies_are_found_in_strings_as_in_typed_column():
    typed, strings = (pl.concat([frame, frame[:100]]) for frame in build_columns(AMOUNTS, str))
    y = np.concatenate([SIGNAL, SIGNAL[:100]]).round()
    actual, expected = (dw.BoostingRegressor().fit(X, y).predict(typed) for X in (strings, typed))
    assert_bitwise_equal(actual, expected)


def test_joint_outcome_of_strings_is_numeric_unless_it_holds_codes():
    y = pl.DataFrame({"amount": SIGNAL, "code": np.array(STEPS) % 3}).cast(pl.String)
    outcomes = dw.PartitionTreeRegressor().fit({"x": STEPS}, y).outcome_
    assert list(map(type, outcomes.values())) == [dw.Continuous, dw.Categorical]
