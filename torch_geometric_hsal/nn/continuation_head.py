import torch
from torch import Tensor
from torch.nn import Linear, Module, Parameter
from torch.nn.functional import embedding, embedding_bag, softplus

from ..events.schema import NUM_FEATURES, NUM_TRENDS, WARM, Candidates, ItemPool
from ..ops import can_fuse, candidate_mlp, gather_dot
from ..ops.fallback import fused_or_plain, needs_plain_path
from ..ops.products import plain_gather_dot
from .checks import refuse_scripting
from .losses import merge_logits, merged_softmax_loss


class ContinuationHead(Module):
    r"""Scores all items and the graph's candidates in one softmax.

    Every item :math:`j` has a base logit, and a candidate has a second one:

    .. math::
        b_j &= \mathbf{q}^\top \mathbf{e}_j + \mathrm{gate}(\mathbf{q})^\top
        \mathrm{trend}_j

        c_j &= \alpha \, \mathbf{q}^\top \mathbf{e}_j + \mathrm{MLP}(
        \mathrm{features}_j, \mathbf{q}^\top \mathbf{e}_j, \mathbf{q})

    A candidate's probability is the sum of those of its two logits, so a volume that
    nobody has taken can still rank first. The queries may come from any encoder. The
    candidates and the pools of items come from :class:`CandidateSampler`. Below, `T` is
    the number of targets, `K` that of a target's candidates and `N` the size of a pool.

    Args:
        channels: The size of the queries and item embeddings.
        hidden_channels: The size of the MLP's hidden layer. (default: :obj:`32`)
        num_features: The number of the sampler's `feature_names`. (default: :obj:`52`)
        fused: If `False`, never use the fused kernels. (default: :obj:`True`)

    Example:
        >>> from torch_geometric_hsal import (
        ...     CandidateSampler, build_graph, leave_one_out)
        >>> data, _ = build_graph({'user': [0] * 5, 'item': range(5)})
        >>> data, targets = leave_one_out(data).train
        >>> sampler, head = CandidateSampler(data), ContinuationHead(8)
        >>> query, table = torch.randn(2, 8), torch.randn(5, 8)
        >>> pool = sampler.catalogue(targets)
        >>> head(query, table, sampler.propose(targets), pool).shape
        torch.Size([2, 5])
    """

    __prepare_scriptable__ = refuse_scripting

    def __init__(
        self,
        channels: int,
        hidden_channels: int = 32,
        *,
        num_features: int = NUM_FEATURES,
        fused: bool = True,
    ) -> None:
        super().__init__()
        self.fused = fused
        self.gate = Linear(channels, NUM_TRENDS)
        self.lin_features = Linear(num_features + 1, hidden_channels, bias=False)
        self.lin_query = Linear(channels, hidden_channels)
        self.lin_out = Linear(hidden_channels, 1)
        self.alpha = Parameter(torch.empty(()))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Resets all learnable parameters of the module."""
        for lin in (self.lin_features, self.lin_query, self.lin_out):
            lin.reset_parameters()
        torch.nn.init.zeros_(self.gate.weight)
        torch.nn.init.constant_(self.gate.bias, 0.25)  # It starts from popularity.
        torch.nn.init.constant_(self.alpha, 0.5)
        # Lets the few candidates start with a fair share against the many items.
        torch.nn.init.constant_(self.lin_out.bias, 3.0)

    def forward(
        self,
        query: Tensor,
        table: Tensor,
        candidates: Candidates,
        catalogue: ItemPool,
        candidate_logits: Tensor | None = None,
    ) -> Tensor:
        """Scores every item: its log-probability, up to a constant for each target.

        Args:
            query: `[T, channels]`.
            table: `[num_items, channels]`. The item embeddings.
            candidates: From :meth:`CandidateSampler.propose`.
            catalogue: From :meth:`CandidateSampler.catalogue`.
            candidate_logits: The result of :meth:`candidate_logits`, to save computing
                it again. (default: :obj:`None`)

        Returns:
            `[T, num_items]`, with `-inf` for items that are seen or unreleased.
        """
        if catalogue.item.size(0) != table.size(0):
            raise ValueError(
                f'Expected a pool of all {len(table)} items, got {len(catalogue.item)}'
            )
        scores = self.base_logits(query, table, catalogue)
        if candidate_logits is None:
            candidate_logits = self.candidate_logits(query, table, candidates)
        row, place = (candidates.item >= 0).nonzero(as_tuple=True)
        second = (candidates.item[row, place], candidate_logits[row, place])
        scores = merge_logits(scores, row, *second)
        return scores.masked_fill_(catalogue.blocked, -torch.inf)

    def loss(
        self,
        query: Tensor,
        table: Tensor,
        candidates: Candidates,
        negatives: ItemPool,
        y: Tensor,
    ) -> Tensor:
        """The mean sampled softmax loss, with the log-Q correction.

        Args:
            query: `[T, channels]`.
            table: `[num_items, channels]`. The item embeddings.
            candidates: From :meth:`CandidateSampler.propose`.
            negatives: From :meth:`CandidateSampler.negatives`.
            y: `[T]`. The items that were taken.
        """
        return self.loss_terms(query, table, candidates, negatives, y)[0].mean()

    def loss_terms(
        self,
        query: Tensor,
        table: Tensor,
        candidates: Candidates,
        negatives: ItemPool,
        y: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each target's :meth:`loss`, its item's score and its item's embedding.

        :meta private:
        """
        if negatives.target_trend is None:
            raise ValueError('The pool must be drawn for targets that have their items')
        # The candidates give the table a dense gradient, to which these rows are added.
        sparse = self._can_fuse(query, table) and table.is_leaf
        rows = embedding(torch.cat([y, negatives.item]), table, sparse=sparse)
        own_rows, rows = rows.split([len(y), len(negatives.item)])
        own = (query * own_rows).sum(dim=1, keepdim=True)
        own = own + (self.gate(query) * negatives.target_trend).sum(dim=1, keepdim=True)
        second = self.candidate_logits(query, table, candidates)
        own_second = second.masked_fill(candidates.item != y.view(-1, 1), -torch.inf)
        own_second = own_second.amax(dim=1, keepdim=True)
        base = self.base_logits(query, rows, negatives)
        losses = merged_softmax_loss(own, own_second, second, base, negatives)
        return losses, (own + softplus(own_second - own)).view(-1), own_rows

    def base_logits(self, query: Tensor, rows: Tensor, pool: ItemPool) -> Tensor:
        """`[T, N]` base logits for a pool whose items' embeddings are `rows`."""
        gate, trends = self.gate(query).to(rows.dtype), pool.trend.to(rows.dtype)
        trend = fused_or_plain(_mix_by_bags, _mix_plainly, gate, trends, pool.step)
        return torch.addmm(trend, query, rows.t())

    def base_logits_of(
        self, query: Tensor, table: Tensor, item: Tensor, trend: Tensor, step: Tensor
    ) -> Tensor:
        """The base logits of each target's own `[T, K]` items, or 0 for the item -1.

        It needs the fused kernels. `trend` and `step` are those of the whole catalogue.

        :meta private:
        """
        by_item = torch.stack(trend.unbind(1), dim=2).flatten(0, 1).to(table.dtype)
        place = item
        if len(trend) > 1:
            place = item.where(item < 0, item + len(table) * step.view(-1, 1))
        mixed = gather_dot(self.gate(query), by_item, place)
        return mixed.add_(gather_dot(query, table, item))

    def candidate_logits(
        self, query: Tensor, table: Tensor, candidates: Candidates
    ) -> Tensor:
        """The candidates' `[T, K]` second logits, with `-inf` for padding."""
        item, features = candidates.item, candidates.features.to(self.alpha.dtype)
        if features.size(2) + 1 != self.lin_features.in_features:
            raise ValueError(
                f'The candidates have {features.size(2)} features: give the head '
                f'num_features={features.size(2)}'
            )
        bias = self.lin_query(query)
        weights = (self.lin_features.weight.t(), self.lin_out.weight)
        fuse = self._can_fuse(query, table, bias, *weights)
        fuse = fuse and not features.requires_grad
        match = (gather_dot if fuse else plain_gather_dot)(query, table, item)
        # An embedding says nothing about an item that nobody has taken.
        match = match * (features[:, :, WARM] > 0)
        if fuse:
            out = candidate_mlp(features, match, bias, *weights) + self.lin_out.bias
        else:
            hidden = self.lin_features(torch.cat([features, match.unsqueeze(2)], dim=2))
            out = self.lin_out((hidden + bias.unsqueeze(1)).relu()).squeeze(2)
        return (self.alpha * match + out).masked_fill(item < 0, -torch.inf)

    def _can_fuse(self, *matrices: Tensor) -> bool:
        is_traced = needs_plain_path() or torch.compiler.is_compiling()
        return self.fused and not is_traced and can_fuse(*matrices)


def _mix_plainly(gate: Tensor, trends: Tensor, step: Tensor) -> Tensor:
    """`[T, N]`: the items' trends at each target's time `step`, weighted by `gate`."""
    return (gate.unsqueeze(2) * trends[step]).sum(dim=1)


def _mix_by_bags(gate: Tensor, trends: Tensor, step: Tensor) -> Tensor:
    """The same with no `[T, 3, N]` tensor, but with only a first derivative."""
    bag = step.view(-1, 1) * NUM_TRENDS + torch.arange(NUM_TRENDS, device=step.device)
    return embedding_bag(bag, trends.flatten(0, 1), mode='sum', per_sample_weights=gate)
