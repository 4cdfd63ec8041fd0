"""sentence-transformers' side of an encoder's row: encode.py NAME FILE_OF_SENTENCES"""

import sys
from pathlib import Path

import numpy
from sentence_transformers import SentenceTransformer

encoder, texts = SentenceTransformer(sys.argv[1], device="cpu"), Path(sys.argv[2]).read_text().splitlines()
while sys.stdin.readline():
    print(abs(encoder.encode(texts)[:, 0]) @ numpy.arange(len(texts)), flush=True)
