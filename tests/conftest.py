import torch

# Small nets gain nothing from threads, and test workers would fight over the cores.
torch.set_num_threads(1)
