"""The optimizer of the built-in network."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from ._threads import one_thread

_MEMORY = 0.95  # of the running means of gradients, their squares and their covariance
_VECTOR_RATE = 1 / 3  # of biases and gates, relative to matrices
_FLOOR = 1e-18  # which the mean square decays to, so that its root can divide
_WIDEST = 256  # inputs to a layer; any further ones get plain Adam


class SOAP(torch.optim.Optimizer):
    """Adam in the eigenbasis of each layer's input-side gradient covariance.

    This is the one-sided form of SOAP (Vyas et al., 2024). It undoes correlations
    between a layer's inputs, which on tables buys far more precision for a step than
    Adam does. The rate warms up and then falls linearly to zero, and a running average
    of the weights is kept for validation.

    Parameters
    ----------
    params : iterable of parameters or of groups
    lr : float, default=0.01
        The peak learning rate.
    total_steps : int, default=1000
        The length of the schedule.
    weight_decay : float, default=0
        An L2 penalty that is added to the gradient, as in Adam.
    stacked : bool, default=False
        Whether the first axis of each parameter counts independent networks.

    Examples
    --------
    >>> import torch
    >>> from skpi.nn import SOAP
    >>> weight = torch.nn.Parameter(torch.ones(2, 3))
    >>> optimizer = SOAP([weight], lr=0.1, total_steps=200)
    >>> for _ in range(200):
    ...     optimizer.zero_grad()
    ...     weight.square().sum().backward()
    ...     optimizer.step()
    >>> bool(weight.abs().max() < 0.01)
    True
    """

    def __init__(
        self,
        params: Any,
        lr: float = 0.01,
        total_steps: int = 1000,
        weight_decay: float = 0.0,
        stacked: bool = False,
    ) -> None:
        defaults = {"lr": lr, "total_steps": total_steps, "weight_decay": weight_decay}
        super().__init__(params, defaults)
        self.stacked = stacked

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "stacked": self.stacked}

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Take one step."""
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self._update(weight, weight.grad, self.state[weight], group)
        return loss

    def _update(
        self, weight: Tensor, grad: Tensor, state: dict[str, Any], group: dict[str, Any]
    ) -> None:
        if not state:
            state.update(step=0, average=weight.clone())
        step = state["step"] = state["step"] + 1
        if group["weight_decay"]:
            grad = grad.add(weight, alpha=group["weight_decay"])
        if is_matrix := weight.ndim - self.stacked == 2:
            grad = grad.mT  # inputs by outputs, as a stack stores them
            _follow_basis(grad, state)
            grad = _rotate(state["basis"], grad)
        change = _adam(grad, state)
        if is_matrix:
            change = _rotate(state["basis"].mT, change).mT

        total = group["total_steps"]
        warm_up = max(0.03 * total, 1)
        rate = group["lr"] * max(min(step / warm_up, 1 - (step - 1) / total), 0)
        rate *= (1 if is_matrix else _VECTOR_RATE) / (1 - _MEMORY**step) ** 0.5
        weight.add_(change, alpha=-rate)
        if step % 4 == 0 or step <= warm_up:
            state["average"].lerp_(weight, 1 / min(step, max(warm_up / 4, 1)))

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Put the running average of the weights in their place, for a while."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for weight, state in self.state.items():
            if state:
                weight.data, state["average"] = state["average"], weight.data


def _adam(grad: Tensor, state: dict[str, Any]) -> Tensor:
    """Return the mean gradient over its root mean square, without bias correction."""
    if state["step"] == 1:
        state.update(mean=torch.zeros_like(grad), square=torch.full_like(grad, _FLOOR))
        state.update(floor=grad.new_full((), _FLOOR))
    square = state["square"].addcmul_(grad, grad, value=1 - _MEMORY)
    change = square.rsqrt().mul_(state["mean"].lerp_(grad, 1 - _MEMORY))
    square.lerp_(state["floor"], 1 - _MEMORY)
    return change


def _follow_basis(grad: Tensor, state: dict[str, Any]) -> None:
    """Keep the eigenvectors of the gradient's covariance in the rows of the basis."""
    step = state["step"]
    if step < 20 or step % 3 == 0:
        first = grad[..., :_WIDEST, :]
        earlier = state.get("covariance", 0)
        state["covariance"] = (first @ first.mT).add_(earlier, alpha=_MEMORY)
    # LAPACK rounds differently on several threads, which training would amplify.
    if step == 1:
        with one_thread():
            vectors = torch.linalg.eigh(state["covariance"].nan_to_num().double())[1]
        state["basis"] = vectors.mT.flip(-2).to(grad)
    elif step % 40 == 0 or step in (3, 8, 20):
        # One step of orthogonal iteration, with the directions sorted by strength.
        old = state["basis"]
        pushed = old @ state["covariance"]
        order = (pushed * old).sum(-1, keepdim=True).argsort(-2, descending=True)
        with one_thread():
            new = torch.linalg.qr(pushed.gather(-2, order.expand_as(old)).mT)[0].mT
        square = state["square"][..., :_WIDEST, :]
        square.copy_(square.gather(-2, order.expand_as(square)))
        state.update(basis=new, mean=_rotate(new, _rotate(old.mT, state["mean"])))


def _rotate(basis: Tensor, values: Tensor) -> Tensor:
    """Multiply as many rows by `basis` as it spans, and leave the others."""
    multiply = torch.bmm if values.ndim > 2 else torch.mm  # `@` costs more to call
    if values.shape[-2] <= _WIDEST:
        return multiply(basis, values)
    first, rest = values.tensor_split([_WIDEST], -2)
    return torch.cat([multiply(basis, first), rest], -2)
