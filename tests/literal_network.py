"""The paper's Algorithm 2, one node and one neighbour at a time.

It shares no code with the package. Of a graph it reads only the events, their times
and features, and the items' series and positions; of a model, only the weights.
"""

import math

import torch


def layer_weights(conv):
    """An `HSALConv`'s parameters, by the names that the equations give them."""
    into_item = conv.convs['user', 'interacts', 'item']
    into_user = conv.convs['item', 'rev_interacts', 'user']
    into = {'user': into_user, 'item': into_item}
    return {
        'E': {kind: x.lin_edge.weight for kind, x in into.items() if x.edge_dim},
        'W': {kind: conv.lins[kind].weight for kind in ('user', 'item')},
        'A': {'user': into_user.rank_key, 'item': into_item.rank_key},
        'B': {'user': into_user.rank_value, 'item': into_item.rank_value},
        'MLP': (conv.fusion.lin.weight, conv.fusion.lin.bias),
        'W3': conv.updates['item'][0].weight,
        'W4': conv.updates['user'][0].weight,
    }


def neighbours(data, kind, node):
    """Who or what the node has met, and in which row. The latest comes first."""
    events = data['user', 'interacts', 'item']
    met = []
    for row, (user, item) in enumerate(events.edge_index.t().tolist()):
        own, other = (user, item) if kind == 'user' else (item, user)
        if own == node:
            met.append((events.time[row].item(), row, other))
    return [(other, row) for _, row, other in sorted(met, reverse=True)]


def sequels_of(data, i):
    series, position = data['item'].series.tolist(), data['item'].position.tolist()
    return [
        j
        for j in range(len(series))
        if series[i] != -1 and series[j] == series[i] and position[j] > position[i]
    ]


def softmax(logits):
    powers = [torch.exp(logit) for logit in logits]
    return [power / sum(powers) for power in powers]


def long_and_short(z_n, z, A, B):
    """The two terms of a node `z_n`, whose neighbours `z` come latest first."""
    root_d = math.sqrt(len(z_n))
    r = [min(j, len(A) - 1) for j in range(len(z))]
    a = softmax([z_n @ (z[j] + A[r[j]]) / root_d for j in range(len(z))])
    b = softmax([z[0] @ z[j] / root_d for j in range(len(z))])
    long, short = torch.zeros_like(z_n), torch.zeros_like(z_n)
    for j in range(len(z)):
        long = long + a[j] * (z[j] + B[r[j]])
        short = short + b[j] * z[j]
    return long, short


def by_heads(z_n, z, A, B, heads):
    """The two terms, where each head has a slice of the channels to itself."""
    width = len(z_n) // heads
    cuts = [slice(h * width, (h + 1) * width) for h in range(heads)]
    terms = [long_and_short(z_n[c], [x[c] for x in z], A[:, c], B[:, c]) for c in cuts]
    return tuple(torch.cat(term) for term in zip(*terms))


def marked(h, position, positional):
    """A sequel's features with its position worked in."""
    if positional == 'none':
        return h
    d, channels = len(h), []
    for c in range(d):
        angle = position / 10_000 ** (2 * (c // 2) / d)
        sin, cos = math.sin(angle), math.cos(angle)
        if positional == 'sinusoidal':
            channels.append(h[c] * (sin if c % 2 == 0 else cos))
        elif c % 2 == 1:
            channels.append(h[c - 1] * sin + h[c] * cos)
        elif c + 1 < d:
            channels.append(h[c] * cos - h[c + 1] * sin)
        else:
            channels.append(h[c])
    return torch.stack(channels)


def sequel_term(data, h_item, i, positional):
    total, sequels = torch.zeros_like(h_item[i]), sequels_of(data, i)
    for j in sequels:
        position = data['item'].position[j].item()
        total = total + marked(h_item[j], position, positional) / len(sequels)
    return total


def fuse(long, short, seq, mlp, fusion):
    weight, bias = mlp
    terms = [long, short] if seq is None else [long, short, seq]
    if fusion == 'concat':
        return weight @ torch.cat(terms) + bias
    if fusion == 'attention':
        shares = softmax(weight @ torch.cat(terms) + bias)
        return sum(share * term for share, term in zip(shares, terms, strict=True))
    agg = weight @ torch.cat([long, short]) + bias
    if seq is None:
        return agg
    return agg + seq if fusion == 'sum' else (agg + seq) / 2


def literal_layer(
    data, h, w, fusion='sum', positional='sinusoidal', sequels=True, heads=1
):
    """One layer, from and to a dict of user and item features."""
    z = {kind: [w['W'][kind] @ row for row in h[kind]] for kind in ('user', 'item')}

    def attend(kind, other, n):
        around = []
        for j, row in neighbours(data, kind, n):
            around.append(z[other][j])
            if w['E']:
                features = data['user', 'interacts', 'item'].edge_attr[row]
                around[-1] = around[-1] + w['E'][kind] @ features
        return by_heads(z[kind][n], around, w['A'][kind], w['B'][kind], heads)

    users, items = [], []
    for i, h_i in enumerate(h['item']):
        long, short = attend('item', 'user', i)
        seq = sequel_term(data, h['item'], i, positional) if sequels else None
        fused = fuse(long, short, seq, w['MLP'], fusion)
        items.append(torch.tanh(w['W3'] @ torch.cat([fused, h_i])))
    for u, h_u in enumerate(h['user']):
        long, short = attend('user', 'item', u)
        users.append(torch.tanh(w['W4'] @ torch.cat([long, short, h_u])))
    return {'user': torch.stack(users), 'item': torch.stack(items)}


def literal_scores(data, model, **options):
    """Every user's score for every item, with the weights of an `HSALGNN`."""
    e_item, W_P = model.item_embedding.weight, model.readout.weight.t()
    layers = [{'user': model.user_embedding.weight, 'item': e_item}]
    for conv in model.convs:
        layers.append(literal_layer(data, layers[-1], layer_weights(conv), **options))
    scores = []
    for u in range(data['user'].num_nodes):
        h_u = torch.cat([h['user'][u] for h in layers])
        scores.append(torch.stack([h_u @ W_P @ e_i for e_i in e_item]))
    return torch.stack(scores)
