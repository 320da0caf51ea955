"""The one set of weights in memory, which a base and an adapter of it use together."""

import gc
from collections.abc import Hashable
from contextlib import ExitStack
from typing import Any

from biasdiff.backend.memory import trim_heap
from biasdiff.backend.products import limit_onednn_caches
from biasdiff.models.loading.origin import Origin
from biasdiff.models.loading.placement import Placement, check_fit


class ModelSlot:
    """Models that are opened together share a slot.

    A base and its adapter are two trees of modules over the same tensors. Nothing is merged or switched on, so going
    from one to the other costs nothing and changes nothing.
    """

    def __init__(self, placement: Placement, trust: bool) -> None:
        self._placement, self._trust = placement, trust
        self._loaded: Hashable = None
        """What sets the base's weights apart, as long as they are as in their files."""
        self._base: Any = None
        self._missing: set[str] = set()
        self._adapted: Any = None
        self._speed_ups = ExitStack()
        self._networks: dict[int, Any] = {}
        """By the `id` of each origin that is ready to be scored."""
        self._lent = False

    def network(self, origin: Origin, lend: bool) -> Any:
        """With `lend`, the caller may train or save it, so no other model uses its weights from then on."""
        if id(origin) not in self._networks:
            self._load(origin, lend)
        network = self._networks[id(origin)]
        if lend and not self._lent:
            self._speed_ups.close()
            self._networks, self._lent = {id(origin): network}, True
            self._loaded = self._base = self._adapted = None
        return network

    def release(self, origin: Origin) -> None:
        if id(origin) in self._networks:
            self._unload()

    def _load(self, origin: Origin, lend: bool) -> None:
        from biasdiff.models.engine.packing import pack, unpack
        from biasdiff.models.loading import networks
        from biasdiff.models.loading.low_rank import speed_up

        wanted = (origin.weights.fingerprint, networks.auto_class(origin), len(origin.labels))
        if origin.head or wanted != self._loaded:
            self._unload()
            limit_onednn_caches()
            check_fit(origin.name, origin.weights.size, self._placement)
            self._base, self._missing = networks.load_base(origin, self._placement, self._trust)
            self._loaded = None if origin.head else wanted
        elif not origin.adapter:  # Its weights are in use already.
            self._networks[id(origin)] = networks.completed(self._base, self._missing, origin)
            return
        try:
            self._speed_ups.close()
            if origin.adapter and not origin.head:
                self._adapt(origin)
            else:
                self._networks[id(origin)] = networks.completed(self._base, self._missing, origin)
        except BaseException:
            self._unload()
            raise
        if not lend:
            if self._adapted is not None:
                speed_up(self._adapted, self._speed_ups)
            trees = [tree for tree in (self._base, self._adapted) if tree is not None]
            self._speed_ups.callback(unpack, *trees)
            pack(*trees)

    def _adapt(self, origin: Origin) -> None:
        """Put an adapter on the base, in place of the last."""
        from biasdiff.models.loading import networks, twins

        assert origin.adapter
        self._networks = {key: network for key, network in self._networks.items() if network is self._base}
        self._adapted = None
        if shares := twins.can_share(self._base, origin.adapter.config):
            is_unchanged = twins.watch(self._base)
            self._adapted = networks.completed(twins.twin_of(self._base), self._missing, origin)
        else:
            self._adapted = networks.completed(self._base, self._missing, origin)
        if not (shares and is_unchanged()):
            self._networks, self._loaded, self._base = {}, None, None
        self._networks[id(origin)] = self._adapted

    def _unload(self) -> None:
        if self._networks or self._base is not None:
            import torch

            self._speed_ups, self._networks, self._lent = ExitStack(), {}, False
            self._loaded = self._base = self._adapted = None
            gc.collect()
            trim_heap()
            if torch.cuda.is_initialized():
                torch.cuda.empty_cache()
