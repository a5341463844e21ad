"""The Triton kernels: on a card if there is one, interpreted, and compiled for one.

Triton reads `TRITON_INTERPRET` when it is imported, so the interpreter gets a process
of its own, which runs `TestKernels` on CPU tensors.
"""

import os
import subprocess
import sys

import pytest
import torch
from checks import with_gradients
from torch.testing import assert_close

from torch_geometric_hsal import RecencyAttentionConv
from torch_geometric_hsal.ops import can_fuse, can_fuse_attention, recency_attention
from torch_geometric_hsal.ops.attention_plain import attend

triton = pytest.importorskip('triton')

INTERPRETED = os.getenv('TRITON_INTERPRET') == '1'
DEVICE = 'cpu' if INTERPRETED else 'cuda'
HAS_CARD = torch.cuda.is_available() and not INTERPRETED
F32, BF16 = torch.float32, torch.bfloat16


@pytest.fixture(autouse=True)
def opt_in(monkeypatch):
    monkeypatch.setenv('HSAL_TRITON', '1')
    torch.manual_seed(0)


def problem(degrees, width=6, num_ranks=3, dtypes=(F32, F32), shuffle=True):
    """Four matrices, and edges from seven senders with tied ordinals."""
    sizes = (7, len(degrees), num_ranks, num_ranks)
    matrices = [
        torch.randn(size, width).to(DEVICE, dtypes[i // 2]).requires_grad_()
        for i, size in enumerate(sizes)
    ]
    dst = torch.repeat_interleave(torch.tensor(degrees))
    ordinal = 2**40 + torch.randint(20, dst.shape)
    order = torch.randperm(len(dst)) if shuffle else (20 * dst - ordinal).argsort()
    edge_index = torch.stack([torch.randint(7, dst.shape), dst[order]])
    return matrices, edge_index.to(DEVICE), ordinal[order].to(DEVICE)


def plain(z_src, z_dst, rank_key, rank_value, edge_index, ordinal, *optional):
    """The plain operator, on the CPU in float64."""
    *tensors, heads = (*optional, *(None, None, None, 1)[len(optional) :])
    floats = (z_src, z_dst, rank_key, rank_value, *tensors)
    floats = [x if x is None else x.cpu().double() for x in floats]
    edges = edge_index.cpu().long(), ordinal.cpu()
    return attend(*floats[:4], *edges, *floats[4:], heads)


def assert_near(out, expected, inputs, tolerance=1e-4):
    """Outputs and gradients agree; those in bfloat16 but for their rounding."""
    results = (with_gradients(x.cpu(), inputs) for x in (out, expected.to(out.dtype)))
    for one, other in zip(*results):
        rtol = max(tolerance, 2**-6) if one.dtype == BF16 else tolerance
        assert_close(one, other, atol=tolerance, rtol=rtol)


def check(matrices, *edges, tolerance=1e-4):
    out = recency_attention(*matrices, *edges)
    assert_near(out, plain(*matrices, *edges), matrices, tolerance)
    return out


def is_fused(out):
    return 'RecencyAttention' in out.grad_fn.next_functions[0][0].name()


@pytest.mark.skipif(not (INTERPRETED or HAS_CARD), reason='needs a CUDA card')
class TestKernels:
    @pytest.mark.parametrize(
        ('width', 'num_ranks', 'degrees'),
        [
            (1, 1, [2]),
            (50, 50, [0, 67]),
            (64, 8, [8, 7, 9]),
            (600, 2, [3]),
        ],
    )
    def test_equals_the_plain_path(self, width, num_ranks, degrees):
        matrices, *edges = problem(degrees, width, num_ranks)
        check(matrices, *edges)

    @pytest.mark.parametrize('shuffle', [False, True])
    def test_dropout(self, shuffle):
        matrices, *edges = problem([3, 34], shuffle=shuffle)
        check(matrices, *edges, 2.0 * torch.randint(2, (37, 2)).to(DEVICE))

    @pytest.mark.parametrize('tables', [F32, BF16])
    def test_bfloat16(self, tables):
        matrices, *edges = problem([1, 6], width=50, dtypes=(BF16, tables))
        assert check(matrices, *edges).dtype == tables

    @pytest.mark.parametrize(
        ('heads', 'edge_dim', 'shuffle', 'learned', 'dtype'),
        [
            (2, 0, True, False, F32),
            (1, 1, False, False, F32),
            (2, 3, True, True, F32),
            (1, 2, True, True, BF16),
        ],
    )
    def test_heads_and_edge_features(self, heads, edge_dim, shuffle, learned, dtype):
        matrices, *edges = problem([2, 0, 11], 35 * heads, shuffle=shuffle)
        keep = 2.0 * torch.randint(2, (13, 2 * heads)).to(DEVICE)
        attr = torch.randn(13, edge_dim).to(DEVICE, dtype).requires_grad_(learned)
        weight = torch.randn(35 * heads, edge_dim).to(DEVICE, dtype).requires_grad_()
        features = (attr, weight.t()) if edge_dim else (None, None)
        args = (*matrices, *edges, keep, *features, heads)
        inputs = [*matrices, weight, *[attr] * learned]
        assert_near(recency_attention(*args), plain(*args), inputs)

    def test_double_backward(self):
        matrices, *edges = problem([1, 3])

        def gradients(operator):
            total = operator(*matrices, *edges).square().sum()
            return torch.cat(torch.autograd.grad(total, matrices, create_graph=True))

        assert_near(gradients(recency_attention), gradients(plain), matrices, 1e-3)

    def test_more_nodes_than_one_program_sums(self):
        matrices, *edges = problem([2, *[0] * 126, 4, 3])
        check(matrices, *edges)

    def test_strided_inputs_and_other_types_of_edges(self):
        matrices, edge_index, ordinal = problem([4, 5])
        turned = [x.t().contiguous().t() for x in matrices]
        edges = edge_index.int().t().contiguous().t(), (ordinal - 2**40) / 3
        # The gradient of a sum has no strides at all.
        outs = recency_attention(*turned, *edges), plain(*matrices, *edges)
        grads = (torch.autograd.grad(out.sum(), matrices) for out in outs)
        assert_close(*grads, atol=1e-4, rtol=1e-4)

    def test_large_logits_do_not_overflow(self):
        matrices, *edges = problem([40])
        large = [1e3 * x for x in matrices]
        out = recency_attention(*large, *edges)
        assert_close(out.cpu(), plain(*large, *edges).float(), atol=0.1, rtol=1e-4)
        assert all(x.isfinite().all() for x in with_gradients(out.cpu(), matrices))

    def test_no_edges(self):
        matrices, *edges = problem([0, 0])
        check(matrices, *edges)

    def test_no_senders(self):
        (z_src, *rest), *edges = problem([2])
        with pytest.raises(IndexError, match='edge_index'):
            recency_attention(z_src[:0], *rest, *edges)

    @pytest.mark.parametrize('change', [lambda x: x[:, :3], lambda x: x.double()])
    def test_matrices_that_do_not_fit(self, change):
        (z_src, *rest), *edges = problem([2])
        with pytest.raises(ValueError, match='bfloat16 matrices of one width'):
            recency_attention(change(z_src), *rest, *edges)

    def test_opcheck(self):
        matrices, *edges = problem([3], dtypes=(BF16, F32))
        args = (*matrices, *edges, torch.ones(3, 2, device=DEVICE))
        checks = ('test_schema', 'test_faketensor')
        torch.library.opcheck(torch.ops.hsal.recency_attention, args, test_utils=checks)

    def test_compiled_layer_under_autocast(self):
        (*x, _, _), *edges = problem([4])
        conv = RecencyAttentionConv(6, 6, num_ranks=3).to(DEVICE)
        conv.lin_out = torch.nn.Identity()
        compiled = torch.compile(conv, fullgraph=True, backend='aot_eager')
        with torch.autocast(DEVICE, BF16, cache_enabled=False):
            assert is_fused(conv(tuple(x), *edges))
            out = compiled(tuple(x), *edges)
            z = conv.lin_src(x[0]), conv.lin_dst(x[1])
        expected = plain(*z, conv.rank_key, conv.rank_value, *edges)
        assert_near(out, expected, [*x, *conv.parameters()], tolerance=0.03)

    def test_when_the_layer_takes_the_plain_path(self, monkeypatch):
        matrices, *_ = problem([2], dtypes=(BF16, F32))
        assert can_fuse_attention(*matrices)
        assert not can_fuse_attention(*(x.half() for x in matrices))
        torch.use_deterministic_algorithms(True)
        try:
            assert not can_fuse_attention(*matrices)
        finally:
            torch.use_deterministic_algorithms(False)
        monkeypatch.delenv('HSAL_TRITON')
        assert not can_fuse_attention(*matrices)

    if INTERPRETED:  # On a card, a failed assertion ends all use of it.

        @pytest.mark.parametrize(
            ('row', 'index'), [(0, -1), (0, 7), (0, 2**32), (1, 2), (1, 2**40)]
        )
        def test_wrong_index(self, row, index):
            matrices, edge_index, ordinal = problem([4, 5])
            edge_index[row, 4] = index
            with pytest.raises(RuntimeError, match='edge_index'):
                recency_attention(*matrices, edge_index, ordinal)


@pytest.mark.skipif(not HAS_CARD, reason='needs a CUDA card')
class TestCard:
    @pytest.mark.parametrize('shuffle', [False, True])
    def test_many_nodes_and_a_huge_one(self, shuffle):
        matrices, *edges = problem([*[50] * 2000, 100_000], 50, 50, shuffle=shuffle)
        check(matrices, *edges, tolerance=1e-2)

    def test_the_host_never_waits(self):
        matrices, *edges = problem([3, 0, 40])
        torch.cuda.set_sync_debug_mode('error')
        try:
            recency_attention(*matrices, *edges).sum().backward()
        finally:
            torch.cuda.set_sync_debug_mode('default')


def test_cuda_tensors_reach_only_the_attention_and_only_if_asked(monkeypatch):
    with torch._subclasses.FakeTensorMode():
        x = torch.empty(3, 6, device='cuda')
    assert can_fuse_attention(x)
    assert not can_fuse(x)
    monkeypatch.delenv('HSAL_TRITON')
    assert not can_fuse_attention(x)


@pytest.mark.skipif(INTERPRETED, reason='this is the interpreter')
@pytest.mark.skipif(
    triton.__version__.startswith('3.6.'), reason='its interpreter fails with NumPy 2.4'
)
def test_interpreted():
    command = [sys.executable, '-m', 'pytest', '-q', f'{__file__}::TestKernels']
    env = {**os.environ, 'TRITON_INTERPRET': '1'}
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert 'skipped' not in result.stdout


@pytest.mark.skipif(INTERPRETED, reason='the interpreter compiles nothing')
@pytest.mark.parametrize('name', ['forward', 'backward', 'backward_ranks'])
@pytest.mark.parametrize('dtype', ['fp32', 'bf16'])
def test_compiles_for_an_h100(name, dtype):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from torch_geometric_hsal.ops import attention_cuda as host

    kernel = getattr(host.kernels, name)
    settings = host.TABLES if name == 'backward_ranks' else host.tiling(50)
    constants = {'LAST_RANK': 49, 'WIDTH': 50, 'COPIES': host.COPIES, **settings}
    if dtype == 'fp32':  # One precision without the optional inputs, one with them.
        constants |= dict.fromkeys(['keep', 'features', 'grad_weights', 'grad_attr'])
    constants |= {'HEADS': 1 if dtype == 'fp32' else 2, 'EDGE_DIM': 4}
    constants = {arg: constants[arg] for arg in kernel.arg_names if arg in constants}
    types = {
        **dict.fromkeys(['z_src', 'z_dst', 'rank_key', 'rank_value'], f'*{dtype}'),
        'ptr': '*i64',
        'num_dst': 'i32',
        'features': (f'*{dtype}', f'*{dtype}', '*i64'),
        **dict.fromkeys(constants, 'constexpr'),
        'src': '*i32',
    }
    signature = {arg: types.get(arg, '*fp32') for arg in kernel.arg_names}
    compiled = triton.compile(
        ASTSource(kernel, signature, constants),
        target=GPUTarget('cuda', 90, 32),
        options={key: x for key, x in settings.items() if key.islower()},
    )
    assert '.target sm_90' in compiled.asm['ptx']
    assert compiled.asm['cubin']
