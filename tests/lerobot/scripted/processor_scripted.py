from lerobot.processor.factory import make_default_pre_post_processors


def make_scripted_pre_post_processors(config, dataset_stats):
    return make_default_pre_post_processors(config, dataset_stats)
