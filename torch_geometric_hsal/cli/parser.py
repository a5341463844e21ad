from argparse import ArgumentParser


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(prog='hsal')
    evaluate = parser.add_subparsers(dest='command', required=True).add_parser(
        'evaluate'
    )
    evaluate.add_argument('events')
    evaluate.add_argument('--items')
    evaluate.add_argument('--preset', default='timeline')
    evaluate.add_argument('--max-time', type=float)
    evaluate.add_argument('--seed', type=int, default=0)
    evaluate.add_argument('--set', action='append', default=[], metavar='NAME=VALUE')
    evaluate.add_argument('--json', action='store_true')
    return parser
