# `make experiment`: on top of requests.yaml, the captions of the third SFT stage.
seed: 1  # other requests than the second stage's
requests: 1
leave_out: 2
