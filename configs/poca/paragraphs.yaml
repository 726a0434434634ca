# For `test`: CLIPScore, METEOR and length on image paragraphs (PoCa Tables 2 and 4).
model:
  class_path: focus_pl.modules.CaptionEvaluation
  init_args:
    metrics:
      names: [clip_score, meteor]
data:
  class_path: focus_pl.datamodules.ReferenceDataModule
  init_args:
    references: data/paragraphs/paragraphs_v1.json  # with test_split.json beside it
    images: data/visual_genome
