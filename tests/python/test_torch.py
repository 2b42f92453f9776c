"""Gradients against finite differences."""

import copy
import runpy
from pathlib import Path

import conebeam as cb
import libraries
import pytest

torch = pytest.importorskip("torch")
conebeam_torch = pytest.importorskip("conebeam.torch")

GEOMETRY = cb.Geometry.circular(
    views=3, first_angle=10, detector=(5, 4), pixel=1.5, source_axis=20, source_detector=30
)
GRID = cb.Grid(size=(4, 3, 2), voxel=(1, 1.2, 1.5))


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not libraries.HAS_CUDA:
        pytest.skip("there is no cuda:0")
    torch.manual_seed(1)
    return request.param


def test_both_directions_pass_gradcheck(device):
    A = conebeam_torch.Projector(GEOMETRY, GRID)
    for function, shape in [(A, GRID.shape), (A.T, GEOMETRY.shape)]:
        x = torch.rand(2, *shape, dtype=torch.float64, device=device, requires_grad=True)
        # The map is linear, so a long step is exact, and rises above float32's rounding.
        assert torch.autograd.gradcheck(function, x, eps=0.5, atol=1e-5, check_forward_ad=True)
        assert torch.autograd.gradgradcheck(function, x, eps=0.5, atol=1e-5)


def test_a_batch_is_its_members(device):
    A = conebeam_torch.Projector(GEOMETRY, GRID)
    x = torch.rand(2, 3, *GRID.shape, device=device)
    assert torch.equal(A(x)[1, 2], cb.Projector(GEOMETRY, GRID)(x[1, 2]))
    assert A(x[:0]).shape == (0, 3, *GEOMETRY.shape)
    with pytest.raises(ValueError, match="does not end in"):
        A(x[..., 1:])


def test_training_fits_the_projections(device):
    A = conebeam_torch.Projector(GEOMETRY, GRID)
    y = A(torch.rand(GRID.shape, device=device))
    x = torch.zeros(GRID.shape, device=device, requires_grad=True)
    optimiser = torch.optim.SGD([x], lr=0.5, momentum=0.8)
    for _ in range(100):
        optimiser.zero_grad()
        loss = torch.nn.functional.mse_loss(A(x), y)
        loss.backward()
        optimiser.step()
    assert loss < 1e-3 * (y**2).mean()


def test_a_gradient_is_never_lost_in_silence():
    with pytest.raises(cb.InputError, match="conebeam.torch"):
        cb.Projector(GEOMETRY, GRID)(torch.rand(GRID.shape, requires_grad=True))


def test_functional_transforms():
    A = conebeam_torch.Projector(GEOMETRY, GRID)
    x = torch.rand(3, *GRID.shape)
    gradients = torch.vmap(torch.func.grad(lambda one: (A(one) ** 2).sum()))(x)
    assert torch.allclose(gradients, 2 * A.T(A(x)))


def test_autograd_learns_that_out_was_written():
    weights = torch.ones(GEOMETRY.shape, requires_grad=True)
    saved = torch.ones(GEOMETRY.shape)
    loss = (weights * saved).sum()
    cb.Projector(GEOMETRY, GRID)(torch.rand(GRID.shape), out=saved)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_a_batch_of_2d_problems_is_its_members(device):
    geometry = cb.Geometry.circular(views=9, arc=180, detector=(12, 1), pixel=1, parallel=True)
    A = conebeam_torch.Projector(geometry, cb.Grid((8, 8, 1)), precision="exact")
    x = torch.rand(3, 2, 1, 8, 8, device=device, requires_grad=True)
    A(x).square().sum().backward()
    assert torch.allclose(x.grad[2, 1], 2 * A.T(A(x[2, 1])), rtol=1e-4)


@pytest.mark.parametrize("beam", [{"source_axis": 20, "source_detector": 30}, {"parallel": True}])
def test_fdk_passes_gradcheck(device, beam):
    geometry = cb.Geometry.circular(views=12, detector=(5, 2), pixel=1.5, **beam)
    fdk = conebeam_torch.Fdk(geometry, GRID, filter="hamming", precision="exact")
    y = torch.rand(geometry.shape, dtype=torch.float64, device=device, requires_grad=True)
    assert torch.autograd.gradcheck(fdk, y, eps=0.5, atol=1e-5)
    assert torch.autograd.gradcheck(
        fdk.T, fdk(y), eps=0.5, atol=1e-5, check_forward_ad=True, fast_mode=True
    )
    assert torch.autograd.gradgradcheck(fdk, y, eps=0.5, atol=1e-5, fast_mode=True)


def test_fdk_is_the_librarys_and_stays_linear(device):
    geometry = cb.Geometry.circular(views=40, detector=(24, 6), pixel=1, parallel=True)
    grid = cb.Grid((24, 24, 4))
    fdk = copy.deepcopy(conebeam_torch.Fdk(geometry, grid, precision="exact"))
    y = 1 + torch.rand(2, 3, *geometry.shape, device=device)  # Such rows look truncated.
    x = fdk(y)
    assert x.device == y.device
    assert torch.equal(
        x[1, 2], cb.fdk(y[1, 2], geometry, grid, truncation=False, precision="exact")
    )
    assert torch.allclose(fdk(y[0] - 2 * y[1]), x[0] - 2 * x[1], atol=1e-4)
    for name, value in [("rings", True), ("truncation", True), ("paganin", 300)]:
        with pytest.raises(cb.InputError, match=f"{name}: it is not linear"):
            conebeam_torch.Fdk(geometry, grid, **{name: value})(y)


def test_matrices_pass_gradcheck():
    """A card's projector rounds too much for such short steps, so it is compared with the CPU."""
    torch.manual_seed(1)
    A = conebeam_torch.Projector(GEOMETRY, GRID, device="cpu")
    matrices = torch.tensor(GEOMETRY.matrices, requires_grad=True)
    for function, shape in [(A, GRID.shape), (A.T, GEOMETRY.shape)]:
        x = torch.rand(2, *shape, dtype=torch.float64, requires_grad=True)
        assert torch.allclose(function(x, matrices), function(x), atol=1e-5)
        # A step must rise above float32's rounding, and yet keep each sample within its cell.
        assert torch.autograd.gradcheck(function, (x, matrices), eps=5e-4, atol=3e-3, rtol=1e-2)


def test_matrices_get_the_references_gradient(device):
    x, y = torch.rand(2, *GRID.shape), torch.rand(2, *GEOMETRY.shape)
    wanted = torch.tensor(cb.Projector(GEOMETRY, GRID, device="reference").matrix_gradient(x, y))
    A = conebeam_torch.Projector(GEOMETRY, GRID)
    matrices = torch.tensor(GEOMETRY.matrices, device=device, requires_grad=True)
    for function, given, weights in [(A, x, y), (A.T, y, x)]:
        (found,) = torch.autograd.grad(
            function(given.to(device), matrices), matrices, weights.to(device)
        )
        assert (found.cpu() - wanted).norm() < 1e-4 * wanted.norm()


@pytest.mark.parametrize("beam", [{"source_axis": 50, "source_detector": 75}, {"parallel": True}])
def test_an_optimiser_recovers_motion(device, beam):
    geometry = cb.Geometry.circular(views=6, first_angle=9, detector=(32, 24), pixel=0.9, **beam)
    grid = cb.Grid((20, 20, 16))
    A = conebeam_torch.Projector(geometry, grid, precision="exact")
    x = torch.nn.functional.avg_pool3d(torch.rand(1, *grid.shape, device=device) ** 8, 3, 1, 1)[0]
    nominal = torch.tensor(geometry.matrices)

    def moved(motion):
        """In each view the object turns about z, in units of 0.1 radians, and rises, in mm."""
        twist = torch.zeros(len(geometry), 4, 4, dtype=torch.float64)
        twist[:, 1, 0], twist[:, 0, 1] = 0.1 * motion[:, 0], -0.1 * motion[:, 0]
        twist[:, 2, 3] = motion[:, 1]
        return nominal @ torch.matrix_exp(twist)

    truth = 1.6 * torch.rand(len(geometry), 2) - 0.8
    measured = A(x, matrices=moved(truth))
    motion = torch.zeros_like(truth, requires_grad=True)
    optimiser = torch.optim.Adam([motion], lr=0.1, betas=(0.7, 0.999))
    for _ in range(60):
        optimiser.zero_grad()
        (A(x, matrices=moved(motion)) - measured).square().sum().backward()
        optimiser.step()
    assert (motion - truth).abs().max() < 0.01


def test_matrices_of_a_straight_path_keep_their_direction():
    vectors = GEOMETRY[[0, 0, 0]].vectors
    vectors[:, 0, 2] = [-2, 0, 2]
    vectors[1, 0, :2] *= 0.95
    geometry = cb.Geometry.from_vectors(vectors, GEOMETRY.detector)
    A = conebeam_torch.Projector(geometry, GRID)
    x = torch.rand(GRID.shape)
    assert torch.allclose(A(x, -torch.tensor(geometry.matrices)), A(x), atol=1e-5)


def test_matrices_refuse_what_they_cannot_do():
    A = conebeam_torch.Projector(GEOMETRY, GRID)
    x = torch.rand(GRID.shape)
    matrices = torch.tensor(GEOMETRY.matrices, requires_grad=True)
    for wrong, words in [(matrices[1:], "2 matrices"), (matrices / 0, "not finite")]:
        with pytest.raises(cb.InputError, match=words):
            A(x, wrong)
    with pytest.raises(cb.InputError, match="second derivatives"):
        torch.autograd.grad(A(x, matrices).sum(), matrices, create_graph=True)
    fine = conebeam_torch.Projector(GEOMETRY, cb.Grid(GRID.size, voxel=0.3))
    with pytest.raises(cb.InputError, match="finer than the pixels"):
        fine(x, matrices).sum().backward()


@pytest.mark.skipif(not libraries.HAS_CUDA, reason="there is no cuda:0")
def test_gradients_follow_the_current_stream():
    geometry = cb.Geometry.circular(views=40, detector=(32, 24), pixel=1, parallel=True)
    grid = cb.Grid((32, 32, 20))
    A = conebeam_torch.Projector(geometry, grid, precision="exact")
    fdk = conebeam_torch.Fdk(geometry, grid, precision="exact")
    given = torch.rand(grid.shape, device="cuda")

    def gradients(delay):
        matrices = torch.tensor(geometry.matrices, device="cuda", requires_grad=True)
        x = given.clone().requires_grad_()

        def late(tensor):
            torch.cuda._sleep(delay)
            return 2 * tensor

        y = A(late(x), matrices)
        z = fdk(late(y))
        for tensor in (y, z):
            tensor.register_hook(late)
        return [part.cpu() for part in torch.autograd.grad(z.square().sum(), (x, matrices))]

    expected = gradients(0)
    with torch.cuda.stream(torch.cuda.Stream()):
        for found, wanted in zip(gradients(10**8), expected, strict=True):
            assert (found - wanted).norm() < 1e-4 * wanted.norm()


def test_the_example_trains_a_network_that_beats_fdk():
    errors = runpy.run_path(Path(__file__).parents[2] / "examples/train_network.py")["errors"]
    assert errors["network"] < 0.85 * errors["FDK"]
