"""PyTorch Geometric's layers, without the warning from torch that importing them sets off."""

import warnings

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
    from torch_geometric.nn import GATConv, GCNConv, RGCNConv, SAGEConv, TransformerConv, global_add_pool

__all__ = ["GATConv", "GCNConv", "RGCNConv", "SAGEConv", "TransformerConv", "global_add_pool"]
