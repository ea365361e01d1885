import gymnasium

gymnasium.register("coach/Town-v0", entry_point="coach.environments.town:TownEnv")
