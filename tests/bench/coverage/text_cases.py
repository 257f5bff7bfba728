"""Text architectures of transformers, each with two small layers, random weights and a padded attention mask."""

import random

import torch
import transformers

from tests.bench.coverage import exporting

MODEL_TYPES = (
    *("albert", "bert", "deberta", "deberta-v2", "distilbert", "mobilebert", "modernbert", "mpnet", "roberta"),
    *("roformer", "bart", "t5", "bloom", "falcon", "gemma3_text", "gpt2", "gpt_neo", "gpt_neox", "gptj", "llama"),
    *("mamba", "mistral", "mixtral", "mpt", "olmo2", "opt", "phi3", "qwen3"),
)
_TOKENS, _VOCABULARY = 16, 100
# Each size, under the names that configurations have for it.
_SIZES = {
    _VOCABULARY: "vocab_size",
    64: "intermediate_size ffn_dim d_ff hidden_dim encoder_ffn_dim decoder_ffn_dim max_position_embeddings n_positions",
    32: "hidden_size d_model n_embd dim embedding_size word_embed_proj_dim",
    16: "intra_bottleneck_size true_hidden_size",
    8: "head_dim d_kv sliding_window window_size local_attention",
    4: "num_attention_heads n_head n_heads num_heads encoder_attention_heads decoder_attention_heads num_local_experts",
    2: "num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers num_decoder_layers "
    "num_key_value_heads",
    1: "bos_token_id eos_token_id cls_token_id sep_token_id num_feedforward_networks",
    0: "pad_token_id",
}
# As in the published models, where the defaults differ.
_RELATIVE = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "position_biased_input": False}
_SETTINGS = {
    "deberta": _RELATIVE,
    "deberta-v2": {**_RELATIVE, "position_buckets": 8, "norm_rel_ebd": "layer_norm", "share_att_key": True},
    "gemma3_text": {"layer_types": ["sliding_attention", "full_attention"]},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]]},
    "gptj": {"rotary_dim": 4},
    "mamba": {"state_size": 4},
}


class HiddenStates(torch.nn.Module):
    """A model with a decoder of its own decodes the same tokens."""

    def __init__(self, config):
        super().__init__()
        self.model = transformers.AutoModel.from_config(config)

    def forward(self, input_ids, attention_mask):
        more = {"decoder_input_ids": input_ids} if self.model.config.is_encoder_decoder else {}
        return self.model(input_ids=input_ids, attention_mask=attention_mask, **more)[0]


def build(model_type):
    defaults = transformers.AutoConfig.for_model(model_type).to_dict()
    sizes = {name: size for size, names in _SIZES.items() for name in names.split() if name in defaults}
    config = transformers.AutoConfig.for_model(model_type, **sizes | _SETTINGS.get(model_type, {}), use_cache=False)
    return HiddenStates(config).eval()


def sentence(length):
    mask = (torch.arange(_TOKENS) < length).long()[None]
    return torch.randint(3, _VOCABULARY, (1, _TOKENS)) * mask, mask


def save_one(folder, model_type):
    torch.manual_seed(0)
    return exporting.save(folder / f"{model_type}.pt2", build(model_type), sentence(13), sentence(9))


def save(folder, count, seed):
    return [save_one(folder, name) for name in random.Random(seed).sample(MODEL_TYPES, len(MODEL_TYPES))[:count]]
