"""A pretend GPU. Its tensors live on the host, but refuse what CUDA's would: NumPy, and mixing with the host's."""

import weakref

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
_INDEXING = {"__getitem__", "__setitem__"}


def _is_device(value):
    return isinstance(value, torch.device) or (isinstance(value, str) and value.partition(":")[0] in ("cpu", "cuda"))


class PretendGpu(TorchFunctionMode):
    """While it is entered, in this thread, `device="cuda"` marks a tensor, and results inherit the mark."""

    # Shared, since the product caches some constants by device.
    _marked = weakref.WeakValueDictionary()

    def holds(self, value):
        return self._marked.get(id(value)) is value

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if name == "__get__" and func.__self__ in (torch.Tensor.device, torch.Tensor.is_cuda):
            return self.holds(args[0]) if func.__self__ is torch.Tensor.is_cuda else (CPU, CUDA)[self.holds(args[0])]
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        on_gpu = any(map(self.holds, tensors))
        if on_gpu and name in ("numpy", "__array__"):
            raise TypeError("A tensor on the GPU was given to NumPy.")
        if (target := self._target(name, args, kwargs)) is not None:
            on_gpu = target.type == "cuda"
            if on_gpu and kwargs.get("generator") is not None:
                raise RuntimeError(f"{name} on the GPU was given the host's generator.")
            args = tuple(CPU if _is_device(each) else each for each in args)
            result = func(*args, **(kwargs | {"device": CPU} if kwargs.get("device") is not None else kwargs))
            # A move makes a new tensor.
            if any(result is each for each in tensors) and self.holds(result) != on_gpu:
                result = result.clone()
        else:
            # Scalars mix with any tensor, and the host's indices may index the GPU's.
            strict = tree_leaves((args[0], args[2:])) if name in _INDEXING and self.holds(args[0]) else tensors
            if on_gpu and name != "copy_" and any(self._is_host_array(each) for each in strict):
                raise RuntimeError(f"{name} was given tensors on the GPU and on the host.")
            result = func(*args, **kwargs)
        for leaf in tree_leaves(tuple(result) if isinstance(result, tuple) else result) if on_gpu else ():
            if isinstance(leaf, torch.Tensor):
                self._marked[id(leaf)] = leaf
        return result

    def _is_host_array(self, value):
        return isinstance(value, torch.Tensor) and value.ndim > 0 and not self.holds(value)

    def _target(self, name, args, kwargs):
        """The device that a call names, if it does."""
        if name == "cpu":
            return CPU
        if name in ("to", "type_as") and len(args) > 1 and isinstance(args[1], torch.Tensor):
            return (CPU, CUDA)[self.holds(args[1])]
        named = [each for each in (*args[1:], kwargs.get("device")) if _is_device(each)]
        return torch.device(named[0]) if named else None
