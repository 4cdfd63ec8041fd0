"""Texts that try a tokenizer, and the `tokenizers` package behind one interface for its versions 0 and 1."""

import random

import tokenizers

TEXTS = [
    "",
    " ",
    "The quick brown fox jumps over the lazy dog. It's what they'd've wanted, isn't it? WE'LL SEE, I'M 'ſure'.",
    "  two spaces,   three,\ta tab\n\na gap \r\n \n  and an end  ",
    "def main(argv):\n    return {x: x**2 for x in range(10_000) if x % 3 != 0}  # TODO\n\n\n",
    "In 2024, 1234567 people paid $3.50 (½ of ٣٤ or Ⅻ²)...... or not!!!\n",
    "Größe, naïve café, Ångström, İstanbul, ǅungla, ΟΔΥΣΣΕΥΣ, ﬁne Ｗｉｄｔｈ ㌔",
    "Съешь же ещё этих мягких французских булок, да выпей чаю.",
    "日本語のテキストと中文文本，还有한국어 문장도。ｶﾞｷﾞ \U00020000\U0002b820",
    "مرحبا بالعالم، שלום עולם, नमस्ते दुनिया क्षि, สวัสดีชาวโลก น้ำ, ሰላም, வணக்கம்",
    "😀 👩‍👩‍👧‍👦 🇩🇪🇫🇷🇺 ❤️ 1️⃣ 👍🏽 🫠",
    "e\u0301 a\u0323\u0307 a\u0307\u0323 \u0301x Z\u0351\u036b\u0343a\u0316\u0300 \u1100\u1161\u11a8 \uac00\u11a7 ª\u0301",
    "a\x00b\x01c\x0bd\x1ce\x7ff\x85g\xa0h\xadi\u180ej\u2003k\u200bl\u2028m\u3000n\ufeffo\ufffdp \u180e \ue000",
    "<s>[CLS] a [MASK] <mask> b</s><|endoftext|> <|im_end|>\n<unk><unk>x <|eot_id|><0x41>",
    "a <tool> b<tool>c, ing singing ing. ▁marked ▁▁ twice▁ ##ing Ġword New York  new york",
    "x" * 101 + " " + "ab" * 50,
]
PIECES = sorted({piece for text in TEXTS for word in text.split(" ") for piece in [word, *word]})
PIECES += [" "] * 40 + ["\n", "\r\n", "  ", "'", "'s", "'re", "'LL", "."] * 5


def mixtures(count, seed=1):
    draw = random.Random(seed)
    return ["".join(draw.choices(PIECES, k=draw.randint(1, 12))) for _ in range(count)]


class Reference:
    """A tokenizer.json, with no padding and no truncation. Ids count from 1."""

    def __init__(self, path):
        self.inner = tokenizers.Tokenizer.from_file(str(path))
        self.is_compiled = hasattr(self.inner, "compile")
        if self.is_compiled:
            self.inner.padding = self.inner.truncation = None
            self.inner = self.inner.compile()
        else:
            self.inner.no_padding()
            self.inner.no_truncation()

    def encoding(self, text, split_special_tokens=True):
        if self.is_compiled:
            return self.inner.encode(text, encode_special_tokens=split_special_tokens)
        self.inner.encode_special_tokens = split_special_tokens
        return self.inner.encode(text)

    def encode(self, text, split_special_tokens=True):
        return [token + 1 for token in self.encoding(text, split_special_tokens).ids]

    def decode(self, ids, skip_special_tokens=False):
        return self.inner.decode([token - 1 for token in ids], skip_special_tokens=skip_special_tokens)
