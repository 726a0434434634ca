"""The scene-graph reward. `reward` runs the steps: `parse`, `match`, `align`, then `components` and `costs`."""
