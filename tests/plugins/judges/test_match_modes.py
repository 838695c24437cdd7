"""Each mode of `match`, as a plain function: (answer, target, score)."""

import random
import unicodedata

import pytest

from openeval.plugins.judges.match.checking import checked
from openeval.plugins.judges.match.matching import match

MODES = ["exact", "includes", "number", "choice", "regex", "json_schema"]
CITIES = ["London", "Paris", "New York", "York"]


def judged(answer, target, mode, case=None, **options):
    score = match(answer, {"target": target, **(case or {})}, checked({"mode": mode, **options}))
    for cited in score.get("evidence", ()):
        assert answer.startswith(cited.get("quote", ""), cited.get("offset", 0))
    return score


def misses(rows, mode, case=None, **options):
    scores = [(row, judged(*row[:2], mode, case, **options)) for row in rows]
    return [f"{row}: {score['reason']}" for row, score in scores if score["value"] != row[2]]


@pytest.mark.parametrize("mode", MODES)
def test_a_case_without_a_target_is_unresolved(mode):
    empty = [None, "", " \n", [], [""], [None], {}, float("nan"), "#N/A"]
    rows = [(answer, target, None) for target in empty for answer in ("", "A 7", "null", "nan")]
    assert not misses(rows, mode)
    missing = match("7", {"answer": "7"}, checked({"mode": mode}))
    assert missing["value"] is None and "answer" in missing["reason"]


def test_exact():
    assert not misses(
        [
            (" Paris\n", "Paris", 1),
            ("paris", "Paris", 0),
            ("Paris, France", "Paris", 0),
            ("", "Paris", 0),
            ("0", 0, 1),
            ("False", False, 1),
            ("true", "TRUE", 1),
            ("7", 7.0, 1),
            ("7", "7.0", 1),
            ("3.1", "3.10", 0),
            ("7", "007", 0),
            ("x2", "x²", 0),
            (unicodedata.normalize("NFD", "Café"), "Café", 1),
            ("Cafe", "Café", 0),
            ("l’an\u00a0２", "\ufeffl'an 2", 1),
            ("a\r\nb", "a\nb", 1),
            ("NYC", ["New York", "NYC"], 1),
            ("NYC", '["New York", "NYC"]', 1),
            ("NYC", "['New York' 'NYC']", 1),
            ("1", "[1, 2]", 0),
            ("[1,2]", [1, 2], 1),
            ('{"b": 1, "a": 2}', {"a": 2, "b": 1}, 1),
            ('{"a": true}', {"a": 1}, 0),
            ('{"a": 1.0, "b": [2]}', {"a": 1, "b": [2.0]}, 1),
            ('{"a": 1.5}', {"a": 1}, 0),
            ("7.0", 7, 1),
            ("<think>Rome?</think>\nParis", "Paris", 1),
            ("18", "9 * 2 = 18\n#### 18", 1),
        ],
        "exact",
    )
    assert judged("STRASSE", "Straße", "exact", ignore_case=True)["value"] == 1
    assert "ignore_case" in judged("paris", "Paris", "exact")["reason"]
    squad = {"answers": {"text": ["Denver", "Broncos"]}}
    assert match("Broncos", squad, checked({"target": "answers.text"}))["value"] == 1
    assert match("Broncos", squad, checked({"target": "answers.text[0]"}))["value"] == 0


def test_includes():
    assert not misses(
        [
            ("It is PARIS.", "Paris", 1),
            ("It is **New\nYork**'s.", "New York", 1),
            ("It is _Paris_", "Paris", 1),
            ("I do not know.", "no", 0),
            ("That is incorrect.", "correct", 0),
            ("It is a cat.", "A", 0),
            *((f"It is {number}.", 7, 0) for number in (17, 70, 7.5, 0.7, -7, "7,000", "7/8")),
            *((f"It is {number}.", 7, 1) for number in (7, "$7.00", "7kg", "17 or 7")),
            ("Use C++ here.", "c++", 1),
            ("首都是北京。", "北京", 1),
            ("首都是Paris。", "Paris", 1),
            ("<think>Paris?</think>Rome", "Paris", 0),
            ("<think>Paris, or", "Paris", 0),
            ("Paris", ["", "Rome"], 0),
            ("Paris", {"text": ["Paris"]}, None),
        ],
        "includes",
    )
    assert judged("paris", "Paris", "includes", ignore_case=False)["value"] == 0


def test_a_number_however_it_is_written():
    spellings = {
        7: ["7.", "7.00", "+7", "$7", "**7**", "７", "٧", "7kg", "7 m^2", "7 cm²", "seven", "USD7"],
        -7: ["-7", "−7", "-$7", "$-7", "negative 7", r"\boxed{- 7}", "x=-7", "是-7"],
        1234567: ["1,234,567", "1.234.567", "1 234 567", "12,34,567", r"1{,}234{,}567"],
        10500: [r"\$10,\!500", r"10\,500", "10'500", "10.5k", "ten thousand five hundred"],
        1234.5: ["1,234.50", "1.234,5 €", "1234,5", "1.2345e3", r"1.2345 \times 10^{3}"],
        0.5: [".5", "1/2", "½", r"\frac{1}{2}", r"\dfrac12", "50%", r"50\%", "50 percent", "0,500"],
        2.5: ["2 1/2", "2½", r"2\frac{1}{2}", "5 / 2"],
        -0.25: [r"-\frac{1}{4}", r"\frac{-1}{4}", "-1/4", "-2.5×10⁻¹"],
        1500000: ["1.5 million", r"$1.5 \text{ million}$", "150万"],
        1024: ["2^10", "2^{10}"],
        90: ["90°", r"\boxed{90^\circ}", r"\boxed{90 \text{ m}^2}", r"\boxed{\textbf{90}}"],
    }
    pairs = [(value, written) for value, forms in spellings.items() for written in forms]
    rows = [(f"That makes {written}", value, 1) for value, written in pairs]
    rows += [(f"That makes {written}", value + 1, 0) for value, written in pairs]
    rows += [(str(value), written, 1) for value, written in pairs]
    assert not misses(rows, "number")


def test_neighbouring_number_words_are_not_added_up():
    assert not misses(
        [
            ("one two three", 6, 0),
            ("two-three", 5, 0),
            ("twenty twenty", 40, 0),
            ("nineteen eighty-four", 103, 0),
            ("nineteen eighty-four", 1984, 1),
            ("twenty twelve", 2012, 1),
            ("one thousand million", 1000, 0),
            ("twenty-one", 21, 1),
            ("minus twelve hundred and five", -1205, 1),
            ("a million two hundred thousand and forty-two", 1200042, 1),
        ],
        "number",
    )


def test_which_number_is_the_answer():
    assert not misses(
        [
            ("3 + 4 = 7", 7, 1),
            ("First 7, then 8.", 7, 0),
            ("16-9=7", 7, 1),
            ("Items: 1, 2, 7.", 7, 1),
            ("#### 7\nThat took 2 steps.", 7, 1),
            ("#### 1. Add\n3 + 4 = 7", 7, 1),
            ("#### Step 2\n3 + 4 = 7", 7, 1),
            (r"\boxed{5}, no: \boxed{x = 7} in 2 days", 7, 1),
            (r"I will use \boxed{}. It is 7.", 7, 1),
            ("<answer>7</answer> after 2 tries", 7, 1),
            ("The answer is 7 apples for 2 people.", 7, 1),
            ("The answer is $7 because 14 / 2 = 7, from 2 halves.", 7, 1),
            ("**Answer:** 7\nConfidence: 90%", 7, 1),
            ('{"answer": 7, "confidence": 0.9}', 7, 1),
            ("The answer is 3 + 4 = 7.", 7, 1),
            ("Answer: 3 boys and 4 girls = 7", 7, 1),
            ("Answer:\n1. Take 3.\n2. Add 4 to get 7.", 7, 1),
            ("The answer is 5. Wait, it is 7.", 7, 1),
            ("He runs **7 km** in 2 weeks.", 7, 1),
            ("2 pens: 3 + 4 = $7.\nSo she pays $7 for the 2 pens.", 7, 1),
            ("1 + 2 = 3. So she sells 3 pens for $7.", 7, 1),
            ("He sells **3** pens for **$7**.", 7, 1),
            ("<answer>With 3 and 4, she pays $7.</answer> That took 2 steps.", 7, 1),
            ("She pays $7 for 2 pens.", 7, None),
            ("She pays $7 for 2 pens.", 8, 0),
            ("**3** and 4 make 7.", 7, 1),
            ("It gives 7 tonnes of CO2, says GPT-4.", 7, 1),
            ("It is 7, so x_1 holds.", 7, 1),
            ("<think>7</think>I cannot say.", 7, 0),
            ("No one knows.", 1, 0),
            ("That's a hard one.", 1, 0),
            ("Seven. That was a really easy one!", 7, 1),
            ("Ask me the next one.", 1, None),
            ("A baker sold one.", 1, None),
            ("One never knows.", 1, None),
            ("Seven. Good one!", 7, None),
            ("Seven. Good one!", 8, 0),
            ("One.", 1, 1),
            ("One apple", 1, 1),
            ("A unicycle has one wheel.", 1, 1),
            ("The answer is **one**, as I see it.", 1, 1),
            (r"\boxed{\text{one}}", 1, 1),
            ("It is 6 or 7.", 7, 0),
            ("The answer is 7 or 8.", 7, 0),
            ("It is 5-7.", 7, 0),
            ("It rose from 5 to 7.", 7, 1),
            ("It is 1/2 or 0.5.", 0.5, 1),
            (r"\boxed{2\sqrt{7}}", 7, 0),
            (r"\boxed{7\pi}", 7, 0),
            *((rf"\boxed{{{each}}}", 7, 1) for each in (r"\$7", r"7\%", r"7\ \mathrm{cm}")),
            (r"\boxed{3, 7}", 7, 0),
            (r"\boxed{x + 7}", 7, 0),
            (r"It is \frac{\pi}{7}", 7, 0),
            ("It is √7", 7, 0),
            ("At 3:07", 7, 0),
            ("7/0", 7, 0),
            ("9" * 5000 + " and 1e999999999", 7, 0),
        ],
        "number",
    )


def test_which_numbers_are_equal():
    assert not misses(
        [
            ("18", "She makes 9 * 2 = $<<9*2=18>>18.\n#### 18", 1),
            ("9", "She makes 9 * 2 = $<<9*2=18>>18.\n#### 18", 0),
            ("70000", "200,000-130,000=70,000\nA: 70,000", 1),
            ("0.75", r"With 4 sides, it is $\boxed{\frac{3}{4}}$.", 1),
            ("18", "18 apples", 1),
            ("4", [3, "4"], 1),
            ("0", 0, 1),
            ("50", "50%", 1),
            ("0.5%", "50%", 0),
            ("0.3", 0.1 + 0.2, 1),
            ("0.333", "1/3", 0),
            ("12345678901234567891", 12345678901234567890, 0),
            ("1,000", 1, 0),
            ("1.000", 1, 1),
            ("1.000", "1,000", None),
            ("1,000", "1.000", None),
            ("5 million", 5, None),
            *(
                ("8", target, None)
                for target in ("Paris", "5, 7, 8", "[3,8]", r"\sqrt{8}", "8x", "x > 8", True)
            ),
        ],
        "number",
    )
    assert judged("0.333", "1/3", "number", tolerance=0.001)["value"] == 1
    assert not misses([("1.000", 1000, 1), ("1,000", 1, 1), ("2.5", 2.5, 1)], "number", decimal=",")
    assert judged("1.000", 1000, "number", decimal=".")["value"] == 0


def test_the_option_that_an_answer_picks():
    picks_b = [
        *("B", "b", "(b)", "B.", "b)", "**B**", "[B]", "Ｂ", "Option B", "B) Paris", "B: Paris"),
        *("The answer is B", "the answer is b.", "ANSWER: $B$", "**Answer:** (B)", "答案是B"),
        *(r"$\boxed{\text{B}}$", '{"answer": "B"}', "<answer>b</answer>", "The answer is:\n\nB"),
        *("I think B", "I'd go with B.", "It's B, not A.", "Not A, so B.", "B is correct."),
        "At 5 C, option A is far off. The closest option to this value is:\n\\[ \\text{Option B} \\]",
        "The answer is (B) I and II only.",
        "Answer: B) A and C",
        "B because C is too small.",
        "A good guess is B.",
        "I believe the answer is B because A is wrong.",
        "The answer is B, and C is a trap.",
        "The answer is B. A common mistake is C.",
        "The answer is B\nA city in France.",
        "The answer is A. Wait, the correct option is (B).",
        "The answer is A. Actually, it's B.",
        "If the answer is A, it fails. Answer: B. A tempting answer is C.",
        "A is incorrect. B is correct. C is wrong.",
        "B. Paris\n\nWhy:\nA. London is in England.\nC. Rome is in Italy.",
        "A. London: no\nB. Paris: yes\nC. Rome: no\n\nB",
        "A. London: no\nB. Paris: yes\nC. Rome: no\nSo that leaves\nB. Paris",
        "<think>The answer is A.</think>B",
    ]
    rows = [(answer, letter, int(letter == "B")) for answer in picks_b for letter in "ABCI"]
    assert not misses(rows, "choice")
    assert not misses(
        [
            *((answer, "A", 1) for answer in ("A", "a", "The answer is A because B fails.")),
            ("The answer is (I).", "I", 1),
            ("I do not know.", "I", 0),
            ("I'm not sure.", "I", 0),
            ("A capital is a city.", "A", 0),
            ("The answer is a city.", "A", 0),
            ("Answer: A city in France", "A", 0),
            ("The answer is not B.", "B", 0),
            ("", "A", 0),
            *(
                (answer, letter, 0)
                for answer in ("A or B", "The answer is (A) or (B).", "A, B, C, D", "Maybe A/B")
                for letter in "AB"
            ),
            ("Answer: A and C", "A, C", 1),
            ("Answer: A", "AC", 0),
            ("Answer: A or C", "AC", 0),
            ("C", ["A", "C"], 1),
            ("B", "(b)", 1),
            ("B", "B. Paris", 1),
            ("Vitamin C helps.", "C", None),
            ("A. London\nB. Paris\nC. Rome", "A", None),
            ("A. London\nB. Paris\nC. Rome", "C", None),
            ("(B) has merit, and so has (C).", "B", None),
            ("(B) has merit, and so has (C).", "D", 0),
            ("B", "Paris", None),
        ],
        "choice",
    )


def test_a_target_or_an_answer_that_is_no_letter():
    assert not misses(
        [
            ("B", "paris", 1),
            ("Paris.", "B", 1),
            ("The capital is Paris.", "B", 1),
            ("The answer is New York.", "C", 1),
            ("The answer is New York.", "D", 0),
            ("Answer: A London", "A", 1),
            ("It is not Paris.", "B", 0),
            ("A", 0, 1),
            ("D", "4.0", 1),
            ("B", 1, None),
            ("B", 9, None),
            ("E", "E", None),
            ("2", "B", None),
        ],
        "choice",
        {"choices": CITIES},
    )

    def value(answer, target, choices, **options):
        return judged(answer, target, "choice", {"choices": choices}, **options)["value"]

    assert value("B", 1, CITIES, target_as="index_from_0") == 1
    assert value("B", 1, CITIES, target_as="index_from_1") == 0
    assert value("B", 4, [2, 4, 6, 8]) is None
    assert value("B", 4, [2, 4, 6, 8], target_as="text") == 1
    assert value("B", "A", ["O", "A", "B"]) is None
    assert value("Answer: E. coli", "A", ["E. coli", "b", "c", "d", "Yeast"]) == 1
    assert value("B", "2", {"text": CITIES, "label": ["1", "2", "3", "4"]}) == 1
    assert value("B", "Paris", {"B": "Paris", "A": "London"}) == 1
    assert value("B", "Paris", ["A. London", "B. Paris"]) == 1
    assert value("B", "Paris", str(CITIES)) == 1
    columns = {"a": "London", "b": "Paris"}
    assert judged("B", "Paris", "choice", columns, choices=["a", "b"])["value"] == 1
    assert judged("B", "B", "choice", choices="absent")["value"] is None


def test_regex():
    rows = [("Call 555-0100", r"\d{3}-\d{4}", 1), ("no", "^yes$", 0), ("b", ["^a", "^b"], 1)]
    assert not misses([*rows, ("(", "(", None), ("x", "a|", None)], "regex")
    assert judged("Sorry.", None, "regex", pattern="^(?:sorry|no)", ignore_case=True)["value"] == 1
    rows = [("ID: 6, ID: 7", 7, 1), ("ID: 7, ID: 6", 7, 0), ("7", 7, 0), ("ID: 7", None, None)]
    assert not misses(rows, "regex", pattern=r"ID: (\d+)")


def test_json_schema(server):
    schema = {"type": "object", "required": ["n"], "properties": {"n": {"type": "number"}}}
    assert not misses(
        [
            ('{"n": 1}', schema, 1),
            ('Here:\n```json\n{"n": 1}\n```\nDone.', schema, 1),
            ('{"n": 1, "s": "</think>"}', schema, 1),
            ('```python\nn = 1\n```\nSo:\n```json\n{"n": 1}\n```', schema, 1),
            ('```json\n{"n": 1}\n```\n```sh\nls\n```\nOr:\n```sh\npwd\n```', schema, 1),
            ('1. Here:\n   ``` JSON\n   {"n": 1}\n   ```', schema, 1),
            ('````\r\n{"n": 1}\r\n````\r\nDone.', schema, 1),
            ('```json\n{"n": 1}```', schema, 1),
            ('```json\n{"n": 1}\n```\n```json\n{}\n```', schema, 0),
            ("[]", '{"type": "array"}', 1),
            *((answer, schema, 0) for answer in ('{"n": "1"}', '{"n": NaN}', '{"n": 1', "")),
            ("{}", {"type": "thing"}, None),
            ("{}", {"name": "An example, and no schema"}, None),
            ("{}", "schema.json", None),
        ],
        "json_schema",
    )
    assert "$.n" in judged('{"n": "1"}', None, "json_schema", schema=schema)["reason"]
    connections = []
    server.verify_request = lambda *connection: connections.append(connection)
    remote = judged("{}", {"$ref": f"{server.url}/schema.json"}, "json_schema")
    assert remote["value"] is None and connections == []


def test_any_text_gets_a_score_and_a_true_citation():
    pieces = [
        *"ABIab017.,-/()$%{}*^ \n½²İß٧",
        r"\boxed{",
        r"\frac",
        "####",
        "answer is ",
        " or ",
    ]
    pieces += ["</think>", "<answer>", "</answer>", "e9", "['", "']", "\ud800", "one ", "million"]
    draw = random.Random(1)
    for _ in range(1500):
        answer, target = ("".join(draw.choices(pieces, k=draw.randint(0, n))) for n in (14, 3))
        for mode in ("exact", "includes", "number", "choice"):
            for expected in (target, "B" if mode == "choice" else 7):
                score = judged(answer, expected, mode, {"choices": [target, "7", "a b"]})
                assert score["value"] in (0, 1, None) and score["reason"]
