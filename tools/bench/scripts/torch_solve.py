"""The peer of file_to_file.py: torch_solve.py A.npy B.npy X.npy"""

import sys

import numpy as np
import torch


def main() -> None:
    a, b = (torch.from_numpy(np.load(path)).cuda() for path in sys.argv[1:3])
    np.save(sys.argv[3], torch.linalg.solve(a, b).cpu().numpy())


if __name__ == "__main__":
    main()
