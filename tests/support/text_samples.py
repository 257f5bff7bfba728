"""A tokenizer of five words, and a model for it."""

import tokenizers
import torch
from torch import nn

WORDS = ["[UNK]", "[PAD]", "good", "bad", "film"]


def save_tokenizer(path):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: n for n, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(path))
    return path


class Mood(nn.Module):
    """Class 1 if a sentence has more `good` than `bad`."""

    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(len(WORDS), 2), nn.Linear(2, 2, bias=False)
        self.words.weight.data = torch.tensor([[0, 0], [0, 0], [0, 1], [1, 0], [0.2, 0.2]])
        self.head.weight.data = torch.eye(2)

    def forward(self, input_ids):
        return self.head(self.words(input_ids).mean(1))
