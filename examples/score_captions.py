"""The scene reward of given captions, with no training and no images: python examples/score_captions.py"""

from focus_pl import demo
from focus_pl.rewards import SceneReward, reward_function

score = reward_function(SceneReward(), demo.SCENES)

captions = ["The cup is glossy and red.", "The cup is on the saucer."]
for focus in ("attribute", "relation"):
    rewards = score(captions, scene=["coffee.png"] * 2, focus=[focus] * 2)
    for reward, caption in zip(rewards, captions, strict=True):
        print(f"{focus:10}{reward:+.3f}  {caption}")
