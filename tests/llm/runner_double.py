"""A double of qnn_llama_runner, which only a Snapdragon can run. It computes nothing, and its times are this file's.

It takes the flags, prints the line and writes the files of the real one. A test leaves on the phone what it is to
report: `answer` and `logits`. It adds its command line to `calls`, and keeps its last file of tokens as `tokens`.
"""

from tests.support.runner_flags import read_flags

FIRST_TOKEN_MS, TOKENS_PER_SECOND = 120, 25

LLAMA_RUNNER = f"""#!/system/bin/sh
tmp=/data/local/tmp
echo "$*" >>$tmp/calls
{read_flags("qnn_llama_runner")}
: >${{output_path:=outputs.txt}}
if [ -e $tmp/before ]; then . $tmp/before; fi
[ -s $model_path ] && [ -s $tokenizer_path ] && [ -s $ADSP_LIBRARY_PATH/libQnnHtpV75Skel.so ] || exit 0
[ -n "$decoder_model_version" ] || exit 134
if [ -n "$dump_logits_path" ]; then
  [ $eval_mode = 0 ] || exit 134
  cp $tmp/logits $dump_logits_path
fi
if [ -n "$tokenized_prompt" ]; then cp $tokenized_prompt $tmp/tokens; fi
{{ printf %s "$tokenized_prompt$prompt"; cat $tmp/answer; }} >$output_path
echo 'PyTorchObserver {{"prefill_token_per_sec":41.6667,"prompt_tokens":5,"generated_tokens":{2 * TOKENS_PER_SECOND},\
"model_load_start_ms":1700000000000,"inference_start_ms":1700000005000,\
"inference_end_ms":{1700000007000 + FIRST_TOKEN_MS},"prompt_eval_end_ms":{1700000005000 + FIRST_TOKEN_MS}}}'
"""
