"""`SubgraphHead` for one seed, as loops over nodes and edges."""

import math
from dataclasses import astuple

import torch


def reverse(t):
    return (t[2], t[1][4:] if t[1].startswith('rev_') else f'rev_{t[1]}', t[0])


def gate(conv, offset, age, attr, weight):
    table = (conv.log_gate + conv.basis @ conv.slope).clamp(-12, 12).exp()
    out = table[max(-32, min(32, offset)) + 32] * abs(weight)
    if age is not None:
        out = out * table[65 + int(math.log2(1 + age))]
    return out if attr is None else out * 2 * (attr @ conv.attr_weight).sigmoid()


def literal_scores(head, batch):
    """The scores of a `NextItemLoader` batch of one target."""
    items, now = batch['item'], batch['user'].seed_time.item()
    flags = [items.position > 0, items.position > 1, items.trend[:, 2] == 0]
    features = torch.cat([items.trend / 2, torch.stack(flags, 1)], 1).double()
    hidden = list(head.lin_features(torch.cat([features, 0 * features[:, :1]], 1)))
    # A node's state, the rank of its latest path, and that path's event by relation.
    state = {('user', 0): torch.ones(head.channels).double()}
    rank, arrival, scored = {('user', 0): 0}, {}, set()
    for depth, (layer, routes) in enumerate(zip(head.layers, head.routes)):
        sums, ranks, arrivals = {}, {}, {}
        for t, against in map(astuple, routes):
            edges, way = batch[t], 'against' if against else 'along'
            ends = [
                ((t[2], i), (t[0], j)) if against else ((t[0], j), (t[2], i))
                for j, i in edges.edge_index.t().tolist()
            ]
            time = edges.get('time')
            if time is None and 'genre' in t:  # Genres have times, and so are rows.
                time = batch['genre'].time[edges.edge_index[t.index('genre') // 2]]
            order = edges.get('ordinal', time)
            own, paths = {}, {}
            for e, (src, dst) in enumerate(ends):
                if src not in state:
                    continue
                offset, age, via = 0, None, rank[src]
                if t[1] == 'sequel_of':
                    offset = int(items.position[dst[1]] - items.position[src[1]])
                elif 'time' not in edges and src[0] == 'genre':
                    paths.setdefault(dst, []).append((-via, order[e].item()))
                elif time is not None:
                    peers = [k for k in range(len(ends)) if ends[k][0] == src]
                    peers.sort(key=lambda k: -order[k].item())
                    offset, age = -1 - peers.index(e), now - time[e].item()
                    if against and (t, src) in arrival:
                        offset += 1 + sum(
                            int(order[k] > arrival[t, src]) for k in peers
                        )
                    via = peers.index(e) if depth == 0 else via
                    paths.setdefault(dst, []).append((-via, order[e].item()))
                attr = edges.edge_attr[e].double() if 'edge_attr' in edges else None
                weight = edges.edge_weight[e] if 'edge_weight' in edges else 1
                conv = layer[way]['__'.join(t)]
                message = state[src] * gate(conv, offset, age, attr, weight)
                own[dst] = own.get(dst, 0) + message
                ranks[dst] = min(ranks.get(dst, via), via)
            arrivals |= {(reverse(t), dst): max(x)[1] for dst, x in paths.items()}
            for dst, total in own.items():
                sums[dst] = sums.get(dst, 0) + total
                if dst[0] == 'item':
                    read = layer['read'][f'{way}_{"__".join(t)}']
                    hidden[dst[1]] = hidden[dst[1]] + read(total.log1p())
                    scored.add(dst[1])
        state, rank, arrival = {}, ranks, arrivals
        for (kind, node), total in sums.items():
            if f'of_{kind}' in layer['scale'] and (kind, node) != ('user', 0):
                into = [
                    batch[t].edge_index[1] for t in batch.edge_types if t[2] == kind
                ]
                degree = sum(int((x == node).sum()) for x in into)
                inputs = [
                    total.log1p(),
                    torch.tensor([math.log1p(degree) / 2]).double(),
                ]
                inputs += [features[node]] if kind == 'item' else []
                scale = layer['scale'][f'of_{kind}'](torch.cat(inputs))
                state[kind, node] = total.log1p() * (4 * (scale / 4).tanh()).exp()

    scores = list(head.trend_weight @ batch.catalogue_trend[0].double())
    for node in scored:
        logit = 3 * head.lin_out(hidden[node].relu())[0]
        logit = logit + head.trend_weight @ items.trend[node].double()
        scores[items.n_id[node]] = torch.logaddexp(scores[items.n_id[node]], logit)
    return torch.stack(scores)
