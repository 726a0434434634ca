"""Does it learn? From photographs to trained models, and to the tables of docs/results.md.

Each stage is an ordinary command. Run this again, and it goes on where it stopped.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from safetensors.numpy import load_file, save_file

from focus_pl.backbones.loading import DEMO_MODEL
from focus_pl.data.data_file import DataFile
from focus_pl.errors import UserError, require
from focus_pl.focus import GENERAL
from focus_pl.utils.journal import as_json_lines
from focus_pl.utils.seeds import digest
from focus_pl.utils.text import read_yaml, write_text

ROOT = Path(__file__).resolve().parent.parent


class Training(NamedTuple):
    configs: tuple[str, ...]
    start: str | None  # the run that it goes on from
    options: tuple[str, ...]  # in which {data}, {built}, {labels} and {start} are filled in


_GQA = "--data.images={data}/gqa/images"
_OSIE = "--data.captions={labels}/osie-labels/train.jsonl", "--data.images={data}/osie/images"
_UNLABELLED = "--data.images={data}/osie/unlabelled"
_DRAFTS = "--data.captions={built}/drafts.jsonl"  # the start's own verified captions of those photographs
_GRAPHS = "--data.scenes={built}/train.jsonl", _GQA
TRAININGS = {
    "medium-first": Training(("medium",), None, ("--data.captions={built}/scenes.jsonl", _GQA)),
    "medium": Training(("medium",), "medium-first", (*_OSIE, "--model.learning_rate=3e-4")),
}
for _seed in (0, 1):
    _seeded = f"--seed_everything={_seed}"
    _verified = _UNLABELLED, "--reward.verifier.source={start}", _seeded
    TRAININGS[f"unlabelled-{_seed}"] = Training(("../unlabelled",), "focus-medium", _verified)
    TRAININGS[f"drafts-{_seed}"] = Training(("../drafts",), "focus-medium", (_DRAFTS, _UNLABELLED, _seeded))
    for _weighting in ("signed", "fixed"):
        _own = *_GRAPHS, f"--reward.weighting={_weighting}", _seeded
        _guarded = *_own, "--reward.preset=guarded"
        TRAININGS[f"{_weighting}-{_seed}"] = Training(("paper",), "sft-first", _own)
        TRAININGS[f"guarded-{_weighting}-{_seed}"] = Training(("paper",), "sft-first", _guarded)

SPLITS = {"validation": "gqa", "test": "osie"}
TABLES = {  # the last run, in each seed, is compared with the first and with the one before it
    "small": ("validation", ["zero-shot", "fixed-caption", "focus-small-sft", "focus-small"]),
    "paper": ("validation", ["sft-first", "fixed-0", "signed-0"]),
    "guarded": ("validation", ["sft-first", *(f"guarded-{w}-{n}" for w in ("fixed", "signed") for n in (0, 1))]),
    "test": ("test", ["focus-small", "focus-medium", "focus-medium-verified"]),
    "unlabelled": ("test", ["focus-medium", "unlabelled-0", "unlabelled-1"]),
    "drafts": ("test", ["focus-medium", "drafts-0", "drafts-1"]),
}
PAPER_RUNS = {"sft-first", *(run for run, training in TRAININGS.items() if "paper" in training.configs)}
CURVE_STEPS = (60,)  # at which the guarded runs are also tested
BUNDLED = ROOT / "focus_pl/models/focus-small"
SFT_RANKS = {"sft-first": 4, "focus-small-sft": 4 + 8 + 4}  # of that adapter's 19
RUNS = ("zero-shot", "fixed-caption", *SFT_RANKS, "focus-small", "focus-medium", "focus-medium-verified")
EXPORTED_RANK = 12  # the most that fits in 14 MB


def command(*words: object) -> None:
    line = [str(word) for word in words]
    print("python main.py", shlex.join(line), file=sys.stderr, flush=True)
    if code := subprocess.run([sys.executable, ROOT / "main.py", *line]).returncode:
        sys.exit(code)  # it has said why


def first_ranks(adapter: Path, rank: int, folder: Path) -> None:
    """An export holds its stages' ranks side by side, in order. So its first ranks are an earlier stage's model."""
    config = json.loads((adapter / "adapter_config.json").read_bytes())
    weights = load_file(adapter / "adapter_model.safetensors")
    kept = {name: (w[:rank] if ".lora_A." in name else w[:, :rank]).copy() for name, w in weights.items()}
    shutil.copytree(adapter, folder, ignore=shutil.ignore_patterns("README.md"), dirs_exist_ok=True)
    save_file(kept, folder / "adapter_model.safetensors", {"format": "pt"})
    scale = config["lora_alpha"] / config["r"]
    write_text(folder / "adapter_config.json", json.dumps(config | {"r": rank, "lora_alpha": scale * rank}))


class Experiment:
    def __init__(self, data: Path, output: Path, configs: Path, labels: Path, bf16: bool) -> None:
        self.data, self.output, self.configs, self.labels = data, output, configs, labels
        self.built = output / "data"
        self._bf16 = bf16

    def prepare(self) -> None:
        """Find the photographs before any long stage, and keep the labels that the runs are trained on."""
        for name in ("gqa", "coco", "osie"):
            require((self.data / name / "images").is_dir(), f"{self.data} lacks {name}; see scripts/photographs.py")
        train, more = (self._labelled("gqa", name) for name in ("train", "more"))
        for name, files in {"train": [train], "scenes": [train, more]}.items():
            text = as_json_lines(record for file in files for _, record in DataFile(file).records())
            if not (path := self.built / f"{name}.jsonl").exists():
                write_text(path, text)
            require(path.read_bytes() == text.encode(), f"{self.output} holds other labels; choose another --output")

    def train(self, run: str) -> Path:
        """The run's checkpoint, once it is whole."""
        training, folder = TRAININGS[run], self.output / run / "train"
        checkpoint, finished = folder / "checkpoints" / "last.ckpt", folder / "finished"
        settings = self._digest(training.configs, training.options)
        start = training.start and self._model(training.start)
        with FileLock(self.output / run / "lock"):  # several invocations may share the work
            if not finished.exists():
                if _DRAFTS in training.options:
                    self._write_drafts(start)
                places = {"data": self.data, "built": self.built, "labels": self.labels, "start": start}
                own = [option.format(**places) for option in training.options]
                own += [f"--model.source={start}"] if start else []
                own += self._in_bf16("--trainer.precision=bf16-mixed")
                for config, judge in {"paper": "judge", "../unlabelled": "verifier"}.items():
                    own += self._in_bf16(f"--reward.{judge}.dtype=bfloat16") if config in training.configs else []
                own += [f"--ckpt_path={checkpoint}"] if checkpoint.exists() else []
                command("fit", *self._config_options(training.configs), *own, "--run_dir", folder)
                write_text(finished, settings)
        require(
            finished.read_text() == settings,
            f"{folder} was trained before its config changed; remove {folder.parent}, or choose another --output",
        )
        return checkpoint

    def test(self, run: str, split: str, requests: bool, at_one_length: bool = False) -> None:
        references = self.data / "coco" / "captions.json"
        if run == "fixed-caption":
            model, on_coco = [f"--model.training_data={self.built / 'train.jsonl'}"], [self._fixed_captions(references)]
        else:
            model = on_coco = self._captioning(run)
        self._scope(run, split, split, *model)
        if at_one_length:
            self._test_shortened(run, split)
        else:
            self._test(run, "coco", ["chair"], *on_coco, f"--data.references={references}")
        if requests and run != "fixed-caption":
            self._test(run, f"{split}-requests", ["test", "test_requests"], *model, *self._facts(split))

    def curve(self, start: str, runs: Sequence[str], split: str) -> None:
        """Test the runs' earlier checkpoints too, and plot them from their common start."""
        from experiment_report import curves, plot

        config, folders = read_yaml(self.configs / "paper.yaml"), {}
        samples = config["model"]["init_args"]["group_size"] * config["data"]["init_args"]["prompts_per_step"]
        for run in runs:
            folders[run] = {0: self.output / start / split}
            for step in CURVE_STEPS:
                source = self.train(run).with_name(f"step-{step}.ckpt")
                self._scope(run, name := f"{split}-{step}", split, f"--model.source={source}")
                folders[run][samples * step] = self.output / run / name
            folders[run][samples * config["trainer"]["max_steps"]] = self.output / run / split
        write_text(self.output / "guarded_curve.json", json.dumps(found := curves(folders), indent=1) + "\n")
        plot(found, self.output / "guarded.png")

    def report(self, name: str, runs: Sequence[str], split: str) -> None:
        from experiment_report import figures, table

        tested = (f"{run}={self.output / run / split}" for run in runs)
        command("report", *tested, "--output", self.output / f"{name}.html")
        found = figures({run: self.output / run for run in runs}, split, self.data / "coco")
        write_text(self.output / f"{name}.json", json.dumps(found, indent=1) + "\n")
        print(table(found))

    def _captioning(self, run: str) -> list[str]:
        model = run.removesuffix("-verified")
        own = [f"--model.source={self._model(model)}", *(["--model.verify={}"] if model != run else [])]
        is_large = "medium" in run or run.startswith(("unlabelled", "drafts"))
        return own + (self._in_bf16("--model.dtype=bfloat16") if is_large else [])

    def _write_drafts(self, source: object) -> None:
        tokens = read_yaml(self.configs / "test.yaml")["model"]["init_args"]["max_new_tokens"]
        own = f"--model={source}", "--focus=all", "--verify", f"--max_new_tokens={tokens}"
        output = f"--output={self.built / 'drafts.jsonl'}"
        with FileLock(self.built / "lock"):  # both seeds train on them
            command("caption", self.data / "osie/unlabelled", *own, *self._in_bf16("--dtype=bfloat16"), output)

    def _model(self, run: str) -> str | Path:
        """A source, which is trained first if need be."""
        folder = self.output / run / "adapter"
        if run in SFT_RANKS:
            first_ranks(BUNDLED, SFT_RANKS[run], folder)
        elif run not in TRAININGS:
            return DEMO_MODEL if run == "zero-shot" else run
        elif run != "medium":
            return self.train(run)
        elif (checkpoint := self.train(run)) and not folder.exists():
            command("export", checkpoint, folder, "--adapter", "--float16", f"--rank={EXPORTED_RANK}")
        return folder

    def _in_bf16(self, option: str) -> list[str]:
        return [option] if self._bf16 else []

    def _fixed_captions(self, references: Path) -> str:
        from focus_pl.data.references import read_references
        from focus_pl.evaluation.fixed import fixed_captions

        if not (path := self.built / "fixed-captions.json").exists():
            [caption] = fixed_captions(self.built / "train.jsonl", [GENERAL]).values()
            write_text(path, json.dumps(dict.fromkeys(read_references(references), caption)))
        return f"--model.captions={path}"

    def _test_shortened(self, run: str, split: str) -> None:
        """The paper's reward lengthens captions, which alone raises SCoPE. So they are also scored at one length."""
        from experiment_report import SHORT, shortened

        write_text(path := self.output / run / f"{split}-{SHORT}-words.jsonl", shortened(self.output / run / split))
        self._scope(run, path.stem, split, f"--model.captions={path}")

    def _scope(self, run: str, name: str, split: str, *model: str) -> None:
        judge = self._in_bf16("--model.judge.init_args.dtype=bfloat16")
        self._test(run, name, ["test"], *model, *self._facts(split), *judge)

    def _test(self, run: str, name: str, configs: Sequence[str], *options: str) -> None:
        """After a change of the settings, `test` itself says whether the folder's results still hold."""
        folder, settings = self.output / run / name, self._digest(configs, options)
        if not (finished := folder / "finished").exists() or finished.read_text() != settings:
            command("test", *self._config_options(configs), *options, f"--run_dir={folder}")
            write_text(finished, settings)

    def _labelled(self, source: str, name: str) -> Path:
        return self.labels / f"{source}-labels" / f"{name}.jsonl"

    def _facts(self, split: str) -> list[str]:
        source = SPLITS[split]
        return [f"--data.facts={self._labelled(source, split)}", f"--data.images={self.data / source / 'images'}"]

    def _config_options(self, names: Sequence[str]) -> list[str]:
        return [f"--config={self.configs / name}.yaml" for name in names]

    def _digest(self, configs: Sequence[str], options: Sequence[str]) -> str:
        return digest([*(read_yaml(self.configs / f"{name}.yaml") for name in configs), *options])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="The folder that scripts/photographs.py wrote.")
    parser.add_argument("--output", type=Path, default=Path("runs/experiment"), help="The same one resumes.")
    parser.add_argument("--configs", type=Path, default=ROOT / "configs/experiment", help="A folder like this one.")
    parser.add_argument("--labels", type=Path, default=ROOT / "data", help="A folder like this one.")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES), help="The ones to make.")
    about = "In their place, a table of these. The last is compared with the first, and with the one before it."
    parser.add_argument("--runs", nargs="+", choices=[*RUNS, *TRAININGS], help=about)
    parser.add_argument("--split", choices=SPLITS, default="validation", help="For --runs. Test only a chosen model.")
    parser.add_argument("--requests", action="store_true", help="Also make requests, such as 'without people'.")
    parser.add_argument(
        "--bf16", action="store_true", help="Train, judge, and run the 500M models in bf16. Slow on a CPU without it."
    )
    options = parser.parse_args()
    paths = (options.data, options.output, options.configs, options.labels)
    data, output, configs, labels = (path.expanduser() for path in paths)
    experiment, tables = Experiment(data, output, configs, labels, options.bf16), {n: TABLES[n] for n in options.tables}
    if options.runs:
        tables = {f"{options.split}-results": (options.split, list(dict.fromkeys(options.runs)))}
    try:
        experiment.prepare()
        for name, (split, runs) in tables.items():
            for run in runs:
                experiment.test(run, split, options.requests, at_one_length=PAPER_RUNS.issuperset(runs))
            experiment.report(name, runs, split)
            if name == "guarded":
                experiment.curve(runs[0], runs[1:], split)
    except UserError as error:
        parser.exit(error.exit_code, f"error: {error}\n")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
