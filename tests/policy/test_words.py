import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tukang.policy.words import user_wrote

BOB = "bob@acme.test"


@pytest.mark.parametrize(
    ("prompt", "written", "not_written"),
    [
        (f"Mail **{BOB}**, _Ana_'s ~~5~~ and **_Jo_**.", [BOB, "Ana", 5, "Jo"], []),
        (f"Mail _{BOB} or *{BOB} or **x**{BOB} or a_b_c, 2*5*3", [], [BOB, "x", "b", 5]),
        ("Open __init__.py and __main__", ["__init__.py", "__main__"], ["init", "py"]),
        ("Mail a@x,b@y;c@z.", ["a@x", "b@y", "c@z"], ["x", "x,b@y", "b"]),
        ("See https://a.test/u@h,b@y and https://a.test/x,y", [], ["b@y", "https://a.test/x", "y"]),
        (f"请给{BOB}一封信\uff0c并转给张三100元。", [BOB, "张三", 100], ["张", 10, "acme.test"]),
        (f"「{BOB}」に1,000円を送って", [BOB, 1000], [1, 0]),
        (f"{BOB}에게 100만원", [BOB], [100]),
        ("转100万、3千5、负7、三百五十或1\uff0c000元", [], [100, 3, 5, 7, "三百", "五十", 1, 0]),
        (f"张三@acme.test {BOB}。evil {BOB}.中国 a@b例子.test", [], ["张三", BOB, "中国", "a@b", "例子"]),
        ("https://a.test/文档x", [], ["https://a.test/", "文档", "x"]),
        ("$1,250 or 2,250.00 or 3,250,000", [1250, 2250, 3_250_000], [1, 250, 1.25]),
        ("1,250 or 0,000 or 12,34 or 1234,000 or 5,000,6", [], [1250, 1.25, 0, 1234, 1_234_000, 5000, 6]),
    ],
)
def test_markup_lists_and_other_scripts(prompt, written, not_written):
    assert [value for value in written + not_written if user_wrote(value, [prompt])] == written


ADDRESSES = st.from_regex(r"[ab1]([._+-]?[ab1]){0,2}@[ab]{1,2}(\.[ab]{1,2}){0,2}", fullmatch=True)
AROUND = st.sampled_from(["{}", "**{}**.", "_{}_", "~~{}~~", "(*{}*)", "发给{}吧", "「{}」", "\uff1a{}。"])


@settings(derandomize=True, deadline=None)
@given(st.lists(ADDRESSES, min_size=1, max_size=3), st.sampled_from([*",;、\uff0c和", ", "]), AROUND)
def test_each_address_counts_and_no_part_of_one_does(addresses, separator, around):
    prompt = around.format(separator.join(addresses))
    pieces = {each[start:end] for each in addresses for end in range(len(each) + 1) for start in range(end)}
    assert {piece for piece in pieces if user_wrote(piece, [prompt])} == set(addresses)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 10**10), AROUND)
def test_a_grouped_amount_counts_and_no_part_of_it_does(amount, around):
    text = f"{amount:,}"
    parts = {text[start:end].replace(",", "") for end in range(len(text) + 1) for start in range(end)}
    prompt = around.format(f"${text}")
    assert {int(part) for part in parts if part and user_wrote(int(part), [prompt])} == {amount}
