# `make experiment`: SCoPE, under a judge that training never saw.
model:
  class_path: focus_pl.modules.SCoPEEvaluation
  init_args:
    max_new_tokens: 96
    repetition_penalty: 1.15  # for every run; without it, so small a model loops
    judge:
      class_path: focus_pl.judges.NLIJudge
      init_args:
        model: facebook/bart-large-mnli
        sentences_per_fact: 1
data:
  class_path: focus_pl.datamodules.SCoPEDataModule
  init_args:
    batch_size: 48
