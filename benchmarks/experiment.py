"""Does it learn? From a GQA-format folder to a report on zero-shot, SFT and three GRPO runs.

Each stage is an ordinary command. Run this again, and it goes on where it stopped.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from focus_pl.errors import UserError, require
from focus_pl.files.data_file import DataFile
from focus_pl.files.text import read_yaml, write_text
from focus_pl.formats.detect import Format, detect
from focus_pl.formats.scenes import read_scenes
from focus_pl.utils.seeds import digest, shuffled

ROOT = Path(__file__).resolve().parent.parent
REWARDS = {"fixed": ["--reward.weighting=fixed"], "focus": [], "guarded": ["--reward.preset=guarded"]}
RUNS = ("zero-shot", "sft", *REWARDS)


def split_images(images: list[str], test: int, validation: int) -> dict[str, list[str]]:
    order, held = shuffled(images, "experiment"), test + validation
    require(min(test, validation) >= 1, "--test and --validation must be at least 1")
    require(len(order) > held, f"{len(order)} scenes leave none to train on after {held} are held out")
    return {"test": order[:test], "validation": order[test:held], "train": order[held:]}


def command(*words: object) -> None:
    line = [str(word) for word in words]
    print("python main.py", shlex.join(line), file=sys.stderr, flush=True)
    if code := subprocess.run([sys.executable, ROOT / "main.py", *line]).returncode:
        sys.exit(code)  # it has said why


class Experiment:
    def __init__(self, data: Path, output: Path, configs: Path) -> None:
        self.data, self.output, self.configs = data, output, configs

    def prepare(self, test: int, validation: int) -> None:
        """Split the scenes by image, and word the SFT captions and the fact lists."""
        path = next(self.data.glob("*[sS]ceneGraphs.json"), self.data / "sceneGraphs.json")
        file = DataFile(path)
        require(file.is_json and detect(file) is Format.GQA, f"{path} holds no scene graphs in GQA's format")
        graphs = {image.strip(): graph for image, graph in file.members()}
        splits = split_images([scene.image for scene in read_scenes(path, tag=False)], test, validation)
        for name, images in splits.items():
            own = json.dumps({image: graphs[image] for image in sorted(images)})
            scenes, built = self.output / "data" / f"{name}.json", self.built(name)
            if not scenes.exists():
                write_text(scenes, own)
            require(scenes.read_text() == own, f"{self.output} holds another split; choose another --output")
            if not built.exists():
                command("build", "sft" if name == "train" else "scope", "--scenes", scenes, "--output", built)

    def built(self, split: str) -> Path:
        return self.output / "data" / ("captions.jsonl" if split == "train" else f"{split}-facts.json")

    def train(self, run: str) -> Path:
        """The run's checkpoint, once it is whole."""
        folder, config = self.output / run / "train", self.configs / ("sft.yaml" if run == "sft" else "grpo.yaml")
        checkpoint, finished = folder / "checkpoints" / "last.ckpt", folder / "finished"
        if run == "sft":
            own = [f"--data.captions={self.built('train')}"]
        else:
            own = [f"--model.source={self.train('sft')}", f"--data.scenes={self.output / 'data' / 'train.json'}"]
        own += [f"--data.images={self.data / 'images'}", *REWARDS.get(run, ())]
        with FileLock(self.output / run / "lock"):  # several invocations may share the work
            if not finished.exists():
                if not checkpoint.exists():
                    shutil.rmtree(folder, ignore_errors=True)  # it stopped before its first save
                resume = [f"--ckpt_path={checkpoint}"] if checkpoint.exists() else []
                command("fit", "--config", config, *own, "--run_dir", folder, *resume)
                write_text(finished, digest(read_yaml(config)))
        require(
            finished.read_text() == digest(read_yaml(config)),
            f"{folder} was trained before {config} changed; remove {folder.parent}, or choose another --output",
        )
        return checkpoint

    def test(self, run: str, split: str) -> None:
        model = [] if run == "zero-shot" else [f"--ckpt_path={self.train(run)}"]
        base = read_yaml(self.configs / "sft.yaml")["model"]["init_args"]["source"]
        data = [f"--data.facts={self.built(split)}", f"--data.images={self.data / 'images'}"]
        if not self.has_tested(run, split):
            folder = f"--run_dir={self.output / run / split}"
            command("test", "-c", self.configs / "test.yaml", *(model or [f"--model.source={base}"]), *data, folder)
            write_text(self.output / run / split / "finished", digest(read_yaml(self.configs / "test.yaml")))

    def has_tested(self, run: str, split: str) -> bool:
        """With today's config. After a change, `test` itself says whether the folder's results still hold."""
        finished = self.output / run / split / "finished"
        return finished.exists() and finished.read_text() == digest(read_yaml(self.configs / "test.yaml"))

    def report(self, split: str) -> None:
        from experiment_report import results

        tested = [f"{run}={self.output / run / split}" for run in RUNS if self.has_tested(run, split)]
        command("report", *tested, "--output", self.output / f"{split}-report.html")
        write_text(self.output / f"{split}-results.md", text := results(tested))
        print(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="A folder with sceneGraphs.json and images/.")
    parser.add_argument("--output", type=Path, default=Path("runs/experiment"), help="The same one resumes.")
    parser.add_argument("--configs", type=Path, default=ROOT / "configs/experiment", help="A folder like this one.")
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=RUNS, help="The runs to train and score.")
    parser.add_argument("--split", choices=("test", "validation"), default="test", help="Tune on validation alone.")
    parser.add_argument("--test", type=int, default=60, help="Test photographs.")
    parser.add_argument("--validation", type=int, default=20, help="Validation photographs.")
    options = parser.parse_args()
    experiment = Experiment(*(path.expanduser() for path in (options.data, options.output, options.configs)))
    try:
        experiment.prepare(options.test, options.validation)
        for run in options.runs:
            experiment.test(run, options.split)
        experiment.report(options.split)
    except UserError as error:
        parser.exit(error.exit_code, f"error: {error}\n")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
