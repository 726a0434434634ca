import csv
import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from focus_pl.reports.runs import read_runs
from tests.commands.test_evaluation import WORD_JUDGE
from tests.helpers import CHROMIUM, curve, read_lines, results, write_json

HOSTILE = "=SUM(A1) <script>document.title='run'</script> 50%_$x$ | \\input{y}"
CAPTION = "A dog, not red, by a tree. </p><img src=x onerror=\"document.title='run'\">"


@pytest.fixture
def run(cli, facts_file, tmp_path):
    """Tests one caption for both images, or one for each."""

    def test(folder, *captions, judge=WORD_JUDGE):
        path = write_json(tmp_path / "c.json", {"5.png": captions[0], "6.png": captions[-1]})
        cli("test", judge, "--data.facts", facts_file, "--model.captions", path, "--run_dir", folder)
        return folder

    return test


def cells(path, focus=""):
    with path.open(encoding="utf-8-sig") as file:
        return {(row["run"], row["column"]): row for row in csv.DictReader(file) if row["focus"] == focus}


def test_seeds_paired_differences_and_judges(cli, run, benchmark, tmp_path):
    runs = [run("base", "A cat."), f"ours={run('one', 'A red dog.')}", f"ours={run('two', 'A red dog.', 'A cat.')}"]
    printed = cli("report", *runs, run("other", "A dog.", judge=benchmark), "--output=out/r.html").out
    assert "| ours | 75.00 ± 35.36 | 0.00 ± 0.00 | 37.50 ± 17.68 [25.00, 50.00] | 37.50 [25.00, 50.00] |" in printed
    assert float(cells(tmp_path / "out/r.csv")["ours", "overall - base"]["low"]) == 25
    assert printed == (tmp_path / "out/r.md").read_text()
    first, second = (table for table in printed.split("## ")[1:] if "| words |" in table)
    assert ("judged by words" in first, "| other |" in first, "judged by table" in second) == (True, False, True)


def test_the_parts_of_the_score_overall_and_by_focus(cli, run, tmp_path):
    printed = cli("report", run("a", "A dog by a tree.")).out
    for focus, expected in {"foreground": (50, 0, 100), "background": (100, 50, 100), "": (75, 25, 100)}.items():
        found = cells(tmp_path / "report.csv", focus)
        assert tuple(float(found["a", name]["value"]) for name in ("coverage", "adherence", "faithfulness")) == expected
    assert "| foreground: a | 50.00 | 0.00 | 100.00 |" in printed


def test_a_folder_that_is_spelt_twice_is_one_run(run, tmp_path):
    run("x", "A dog.")
    assert [each.name for each in read_runs(["x", "x/", f"{tmp_path}/x", "a=x", "a=./x/"])[0]] == ["x", "a"]


def test_a_small_gallery_says_so_and_has_the_worst_caption(cli, tmp_path):
    lists = {"focus": "foreground", "include": ["There is a dog."], "avoid": []}
    write_json(tmp_path / "f.json", [{"image": f"{n}.png", **lists} for n in range(30)])
    write_json(tmp_path / "c.json", {f"{n}.png": "A dog." for n in range(30)} | {"17.png": "The worst."})
    cli("test", WORD_JUDGE, "--data.facts=f.json", "--model.captions=c.json", "--run_dir=a")
    cli("report", "a", "--gallery=2")
    page = (tmp_path / "report.html").read_text()
    assert (page.count("<article"), "The worst." in page, "This shows 2 of the 30 images" in page) == (2, True, True)


def test_curves_are_those_of_the_tested_weights(cli, config, sft_config, facts_file, tmp_path, monkeypatch):
    cli("fit", config, "--run_dir=train")
    cli("fit", sft_config, "--run_dir=elsewhere/train")
    checkpoint = "--ckpt_path=train/checkpoints/last.ckpt", "--model.max_new_tokens=2"
    cli("test", WORD_JUDGE, "--data.facts", facts_file, *checkpoint, "--run_dir=tests/a")
    focuses = {line["focus"] for line in read_lines("train/rollouts.jsonl") if line["split"] == "train"}
    with (tmp_path / "train/rollouts.jsonl").open("a") as live:
        live.write('{"version": 1, "step": 3, "spl')
    monkeypatch.chdir("elsewhere")
    trainings = read_runs(["grpo=../tests/a", "sft=train"])[1]
    assert set(trainings["grpo"].rewards) == focuses
    assert list(trainings["sft"].loss.values()) == curve("train", "train/loss") != []
    shutil.rmtree(tmp_path / "train")
    assert "train/checkpoints/last.ckpt has moved or changed" in cli("report", "../tests/a", "train").err
    page = (tmp_path / "elsewhere/report.html").read_text()
    assert ("Reward in training" in page, "Loss in supervised fine-tuning" in page) == (False, True)


@pytest.mark.slow
def test_controls_and_the_fixed_caption_under_a_dozen_requests(cli, tmp_path):
    things = ["dog", "cat", "cow", "bus", "car", "hen", "fox", "pig", "cup", "hat", "bed", "owl"]
    focuses = [f"without {thing}s" for thing in things]
    lists = [
        {"image": f"{thing}.png", "focus": focus, "include": [f"There is a {thing}."], "avoid": ["There is a tree."]}
        for thing in things
        for focus in focuses
    ]
    write_json(tmp_path / "f.json", lists)
    test = "test", WORD_JUDGE, "--data.facts=f.json"
    guesses = "A dog, a cat, a cow, a bus, a car, a hen, a fox and a pig."
    for name, text in (("fixed", "A dog."), ("sees", "A {}."), ("guesses", guesses)):
        write_json(tmp_path / "c.json", {f"{thing}.png": text.format(thing) for thing in things})
        cli(*test, "--model.captions=c.json", f"--run_dir={name}")
    write_json(tmp_path / "fixed/summary.json", results(tmp_path / "fixed")[0] | {"baseline": "fixed"})
    summary, records = results(tmp_path / "sees")
    for copy in ("again", "old"):
        shutil.copytree("sees", copy)
    write_json(tmp_path / "old/summary.json", {name: value for name, value in summary.items() if name != "controls"})
    (tmp_path / "old/records.jsonl").write_text("\n".join(json.dumps(each | {"controls": None}) for each in records))

    printed = cli("report", "guesses", "sees=sees", "sees=again", "old", "fixed").out
    found = cells(tmp_path / "report.csv")
    verdicts = [found[name, "beats the fixed caption"]["value"] for name in ("guesses", "sees", "old")]
    assert verdicts == ["no", "yes", "not known"]
    assert float(found["guesses", "score - fixed"]["low"]) > 0  # only grounded gives it away
    assert [float(found["sees", "grounded"][name]) for name in ("value", "deviation", "low")] == [100, 0, 100]
    assert (found["old", "grounded"]["value"], float(found["guesses", "grounded"]["value"])) == ("", pytest.approx(0))
    leaks = cells(tmp_path / "report.csv", "without dogs")["sees", "leaks"]
    assert float(leaks["value"]) == pytest.approx(100 / 12)
    assert "<i>unasked</i> dog" in (tmp_path / "report.html").read_text()
    assert "guesses does not beat the fixed caption." in printed
    assert "|  | guesses | sees | old | fixed |" in printed
    assert "\n| without owls | 66.67 | 100.00 ± 0.00 | 100.00 |" in printed


def test_other_data_under_one_name_gets_a_table_of_its_own(cli, facts_file, tmp_path):
    captions = "--model.captions", write_json(tmp_path / "c.json", {"5.png": "A dog."})
    for count in (2, 4):
        write_json(tmp_path / "f.json", json.loads(facts_file.read_text())[:count])
        cli("test", WORD_JUDGE, "--data.facts=f.json", *captions, f"--run_dir=of_{count}")
    assert "words (setup 2)" in cli("report", "of_2", "of_4").out
    assert "of_4: left out 2 for missing caption." in (tmp_path / "report.csv").read_text()


def test_names_stay_text_in_the_tables(cli, run, tmp_path):
    printed = cli("report", f"{HOSTILE}={run('a', 'A dog.')}").out
    assert r"\<script\>" in printed
    assert r"50%\_\$x\$ \| \\input{y} |" in printed
    assert r"50\%\_\$x\$ \textbar{} \textbackslash{}input\{y\} &" in (tmp_path / "report.tex").read_text()
    assert (f"'{HOSTILE}", "overall") in cells(tmp_path / "report.csv")


def test_rankings(cli, refused, run, tmp_path):
    runs = run("a", "A red dog."), run("b", "A dog."), run("c", "A cat.")
    ranks = {"5": "abc", "6.png": "acb"}
    lines = [f"{image};Foreground;{name};{n}" for image, order in ranks.items() for n, name in enumerate(order, 1)]
    (tmp_path / "ranks.csv").write_text("\n".join(["Our study", "image;focus;run;rank", *lines, "9;foreground;a;1"]))
    printed = cli("report", *runs, "--rankings=ranks.csv").out
    found = {
        column: float(row["value"]) for (name, column), row in cells(tmp_path / "report.csv").items() if "SCoPE" in name
    }
    assert (found["items"], found["kendall_tau"], found["spearman_rho"]) == pytest.approx((2, 2 / 3, 3 / 4))
    assert found["tau_p"] == pytest.approx(10 / 36, abs=0.01)
    assert "1 ranked caption with no score" in printed
    assert "record 2: the run 'b' is not among a" in refused("report", "a", "--rankings=ranks.csv")


def test_a_mistake_gets_one_message(refused, tmp_path):
    assert "there is no folder gone" in refused("report", "gone")
    assert "holds no finished test" in refused("report", ".")
    (tmp_path / "mine.tex").write_text("my paper")
    assert "no report wrote mine.tex" in refused("report", ".", "--output=mine.html")
    write_json(tmp_path / "summary.json", {"version": 2})
    assert "format version 2" in refused("report", ".")


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
@pytest.mark.slow
def test_the_page_in_a_browser(cli, run, config, facts_file, tmp_path):
    cli("fit", config, "--run_dir=train")
    checkpoint = "--ckpt_path=train/checkpoints/last.ckpt", "--model.max_new_tokens=6"
    cli("test", WORD_JUDGE, "--data.facts", facts_file, *checkpoint, "--run_dir=trained")
    seeds = f"two={run('b', 'A red dog.', 'A dog.')}", f"two={run('c', 'A cat.', 'A red dog.')}"
    cli("report", f"{HOSTILE}={run('a', CAPTION, 'A red dog.')}", "trained", *seeds)
    with sync_playwright() as playwright:
        page, events = playwright.chromium.launch(executable_path=CHROMIUM).new_page(), []
        page.on("pageerror", lambda error: events.append(error))
        page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
        page.goto(address := (tmp_path / "report.html").as_uri())
        assert (page.title(), events) == ("focus_pl report", [address])
        assert page.locator("table").first.locator("th[scope=row]").all_inner_texts() == [HOSTILE, "trained", "two"]
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6

        page.select_option("[name=focus]", "foreground")
        page.select_option("[name=run]", HOSTILE)
        assert page.locator("article:visible figcaption").all_inner_texts() == ["6.png foreground", "5.png foreground"]
        page.select_option("[name=order]", label="lowest first")
        entry = page.locator("article:visible .entry").first
        assert entry.locator(".caption").inner_text() == CAPTION
        assert entry.locator("i").all_inner_texts() == ["covered", "contradicted", "violated"]

        colours = page.locator(".legend i").evaluate_all("marks => marks.map(mark => getComputedStyle(mark).color)")
        assert len(set(colours)) == len(colours) == 5
        assert [text.split("\n")[0] for text in page.locator("article:visible h4").all_inner_texts()[2:4]] == [
            "two (b)",
            "two (c)",
        ]
        page.select_option("[name=run]", "two")  # by its first seed alone, 6.png would be the lower
        expect(page.locator("article:visible figcaption")).to_have_text(["5.png foreground", "6.png foreground"])
        page.goto("about:blank")
        page.go_back()
        expect(page.locator("[name=run]")).to_have_value("two")
        expect(page.locator("article:visible figcaption")).to_have_text(["5.png foreground", "6.png foreground"])


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_every_table_has_the_caveats_and_a_new_order_is_shown_from_its_start(cli, tmp_path):
    lists = [{"focus": focus, "include": ["There is a dog."], "avoid": []} for focus in ("foreground", "background")]
    write_json(tmp_path / "f.json", [{"image": f"{n}.png", **own} for n in range(31) for own in lists])
    write_json(tmp_path / "c.json", {f"{n}.png": "A dog." for n in range(30)} | {"17.png": "The worst."})
    cli("test", WORD_JUDGE, "--data.facts=f.json", "--model.captions=c.json", "--run_dir=a")
    write_json(tmp_path / "a/summary.json", results(tmp_path / "a")[0] | {"empty_captions": 1})
    cli("report", "a")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.goto((tmp_path / "report.html").as_uri())
        sections = page.locator("section").all_inner_texts()
        assert len(sections) > 1
        assert all("a: left out 2 for missing caption." in own and "a: 1 empty caption." in own for own in sections)

        def first_in_view():
            return page.evaluate(
                "document.elementFromPoint(600, controls.offsetHeight + 5).closest('article').innerText"
            )

        for name, value in (("order", "1"), ("focus", "background")):
            page.evaluate("scrollTo(0, document.body.scrollHeight / 2)")
            assert "The worst." not in first_in_view()
            page.select_option(f"[name={name}]", value)
            assert "The worst." in first_in_view()
