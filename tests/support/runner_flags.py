"""The flags of the programs that only a Snapdragon can run, so that their doubles refuse any other.

ExecuTorch's are all that its sources under examples/qualcomm define at commit cff6f4dd. Qualcomm's tools have no public
source: theirs are those that ExecuTorch's debugger and users' public scripts pass, which are not all that they have.
"""

_EXECUTOR = """model_path output_folder_path input_list_path method_index etdump_path debug_output_path
    debug_buffer_size"""
_EXECUTOR_SWITCHES = "shared_buffer dump_intermediate_outputs"

# By program: the flags that take a value, and those that take none.
FLAGS = {
    "qnn_executor_runner": (
        f"""{_EXECUTOR} iteration warm_up input_shape_path output_shape_path performance_output_path log_level
        htp_performance_mode lpai_fps lpai_ftrt_ratio lpai_client_perf_type lpai_affinity lpai_core_selection
        profile_level heap_profiling_path""",
        _EXECUTOR_SWITCHES,
    ),
    "qnn_executor_direct_runner": (f"{_EXECUTOR} domain_id", _EXECUTOR_SWITCHES),
    "qnn_llama_runner": (
        """decoder_model_version model_path attention_sink_rope_path output_path performance_output_path
        dump_logits_path tokenizer_path prompt tokenized_prompt system_prompt temperature seq_len eval_mode num_iters
        ngram window gcap""",
        "shared_buffer",
    ),
    "qnn-net-run": (
        """backend retrieve_context input_list output_dir config_file profiling_level perf_profile num_inferences
        keep_num_outputs log_level""",
        "use_native_input_files use_native_output_files shared_buffer",
    ),
    "qnn-profile-viewer": ("input_log output", "help"),
}


def read_flags(program):
    """Lines for Android's shell, which give each value to a variable named after its flag."""
    valued, switches = ([f"--{name}" for name in names.split()] for names in FLAGS[program])
    return f"""while [ $# -gt 0 ]; do
  case $1 in
    {"|".join(valued)}) typeset "${{1#--}}=$2"; shift 2 ;;
    {"=*|".join(valued)}=*) typeset "${{1#--}}"; shift ;;
    {"|".join(switches)}) shift ;;
    *) echo "ERROR: unknown command line flag '$1'" >&2; exit 1 ;;
  esac
done"""
