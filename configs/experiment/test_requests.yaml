# `make experiment`: on top of test.yaml, requests in words.
model:
  init_args:
    caption_only: true  # `leaks` and `selected` need no judge
data:
  init_args:
    select:
      - without people
      - without animals
      - without vehicles
      - without furniture
      - without sky
      - only clothing
      - only animals
      - only vehicles
      - only furniture
      - only sky
