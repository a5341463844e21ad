import json
from argparse import Namespace
from ast import literal_eval
from contextlib import suppress

from ..data import build_graph, leave_one_out
from ..evaluation import evaluate
from ..io import read_events, read_items
from ..recommender import Recommender


def run(args: Namespace) -> None:
    settings = {'max_time': args.max_time, 'seed': args.seed}
    for name, _, value in (text.partition('=') for text in args.set):
        with suppress(ValueError, SyntaxError):
            value = literal_eval(value)
        settings[name] = value
    model = Recommender(args.preset, **settings)
    events = read_events(args.events)
    items = read_items(args.items) if args.items else None
    data, _ = build_graph(events, items, max_sequels=model.settings.max_sequels)
    split = leave_one_out(data)
    model.fit_split(split)
    scores = {'hsal': model.score}
    if hasattr(model, 'served_score'):
        scores['hsal_served'] = model.served_score
    results = evaluate(scores, split, exclude_seen=model.settings.exclude_seen)
    training = {
        name: getattr(model.training, name)
        for name in ('seconds', 'epochs', 'targets_per_second')
    }
    report = {'results': results, 'training': training}
    print(json.dumps(report, indent=2, allow_nan=False))
