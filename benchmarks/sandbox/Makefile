# One seed of the sandbox in docs/results.md: make -f benchmarks/sandbox/Makefile published SEED=0 OUTPUT=runs/sandbox-0
include scripts/sandbox.mk

NOISES := 0.1 0.2 0.3
BLANK := --data.images $(OUTPUT)/blank-images --data.allow_overlap true
NLI := $(foreach name,start paper fixed grounded,$(OUTPUT)/nli/$(name)/summary.json)

.PHONY: published controls nli trl verifiers
published: report controls trl nli verifiers
verifiers: $(foreach name,verifier $(NOISES:%=noise-%),$(OUTPUT)/$(name)/summary.json)
controls: $(foreach name,upweighted shuffled blank blank-tested-blank,$(OUTPUT)/$(name)/summary.json)
trl: $(OUTPUT)/trl/summary.json
nli: $(NLI)

$(OUTPUT)/shuffled/summary.json: SETTINGS = --model.advantage benchmarks.sandbox.controls.shuffled_advantages

$(OUTPUT)/noise-%/summary.json: SETTINGS = -c configs/sandbox/verifier.yaml --reward.verifier.noise $(*:noise-%=%)

$(OUTPUT)/blank/summary.json: SETTINGS = $(BLANK)
$(OUTPUT)/blank/summary.json: $(OUTPUT)/blank-images

$(OUTPUT)/blank-images: | $(DATA_FOLDER)
	$(PYTHON_BIN) -m benchmarks.sandbox.controls $(DATA_FOLDER) $@

$(OUTPUT)/blank-tested-blank/summary.json: $(OUTPUT)/blank/summary.json
	$(TEST) $(BLANK) --ckpt_path $(<D)/fit/checkpoints/last.ckpt --run_dir $(@D)

$(OUTPUT)/trl/summary.json: | $(DATA_FOLDER)
	$(PYTHON_BIN) -m benchmarks.sandbox.race $(OUTPUT) $(SEED)
	$(TEST) --model.source $(@D)/model --model.max_pixels 1024 --run_dir $(@D)

# The same captions, under the embedded judge.
$(NLI): $(OUTPUT)/nli/%/summary.json: $(OUTPUT)/%/summary.json
	$(TEST) --model.judge NLIJudge --model.controls false --model.captions $(<D)/captions.jsonl --run_dir $(@D)
