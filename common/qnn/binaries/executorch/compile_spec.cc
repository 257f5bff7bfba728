#include "common/qnn/binaries/executorch/compile_spec.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/qnn/binaries/qnn_payload.h"
#include "flatbuffers/minireflect.h"
#include "old_compiler_spec_generated.h"
#include "qc_compiler_spec_generated.h"

namespace hexforge {
namespace {

using Options = std::map<std::string, std::string>;

constexpr size_t kMaxSpecBytes = 64 << 10;

std::string NumberText(int64_t number, const flatbuffers::TypeTable* enumeration) {
  const int64_t index =
      enumeration == nullptr ? -1 : flatbuffers::LookupEnum(number, enumeration->values, enumeration->num_elems);
  const bool named = index >= 0 && static_cast<size_t>(index) < enumeration->num_elems;
  return named ? enumeration->names[index] : absl::StrCat(number);
}

// Lists a verified table by its schema's own reflection, so that a new option needs no new code. It relies on options
// having a default of zero.
void ListOptions(const void* object, const flatbuffers::TypeTable& type, const std::string& prefix, Options& options) {
  if (object == nullptr) return;
  const auto& table = *static_cast<const flatbuffers::Table*>(object);
  for (size_t i = 0; i < type.num_elems; ++i) {
    const absl::string_view name = type.names[i];
    const flatbuffers::TypeCode code = type.type_codes[i];
    // These are told in other ways.
    if (name == "soc_info" || name == "backend_type" || name == "target_options" || name == "retired") continue;
    const flatbuffers::voffset_t field = flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(i));
    const flatbuffers::TypeTable* inner = code.sequence_ref < 0 ? nullptr : type.type_refs[code.sequence_ref]();
    const std::string key = absl::StrCat(prefix, absl::StripSuffix(name, "_options"));
    const bool has_tables = code.base_type == flatbuffers::ET_SEQUENCE && inner->st == flatbuffers::ST_TABLE;
    if (code.is_repeating) {
      if (!has_tables) continue;
      using Tables = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::Table>>;
      int index = 0;
      for (const flatbuffers::Table* element : OrEmpty(table.GetPointer<const Tables*>(field))) {
        ListOptions(element, *inner, absl::StrCat(key, ".", index++, "."), options);
      }
    } else if (has_tables) {
      ListOptions(table.GetPointer<const void*>(field), *inner, name == "backend_options" ? prefix : key + ".",
                  options);
    } else if (code.base_type == flatbuffers::ET_STRING) {
      const std::string text = ShownName(table.GetPointer<const flatbuffers::String*>(field));
      if (!text.empty()) options[key] = text;
    } else if (code.base_type == flatbuffers::ET_BOOL) {
      options[key] = table.GetField<uint8_t>(field, 0) != 0 ? "true" : "false";
    } else if (code.base_type == flatbuffers::ET_INT) {
      options[key] = NumberText(table.GetField<int32_t>(field, 0), inner);
    } else if (code.base_type == flatbuffers::ET_UINT) {
      options[key] = NumberText(table.GetField<uint32_t>(field, 0), inner);
    }
  }
}

template <typename SocInfo>
void AddSoc(const SocInfo* info, QnnCompileSpec& spec) {
  if (info == nullptr || static_cast<int>(info->soc_model()) == 0) return;
  v1::PayloadSoc& soc = spec.socs.emplace_back(SocWithId(static_cast<int>(info->soc_model())));
  if (info->htp_info() == nullptr) return;
  soc.set_htp_version(static_cast<int>(info->htp_info()->htp_arch()));
  soc.set_vtcm_mb(static_cast<int>(info->htp_info()->vtcm_size_in_mb()));
}

// `Root` is the table of options in either layout.
template <typename Root>
QnnCompileSpec ReadOptions(const Root& root) {
  QnnCompileSpec spec{.online_prepare = root.online_prepare()};
  if (root.backend_options() != nullptr) {
    const absl::string_view name = EnumNameQnnExecuTorchBackendType(root.backend_options()->backend_type());
    spec.backend = absl::AsciiStrToLower(absl::StripSuffix(absl::StripPrefix(name, "k"), "Backend"));
  }
  AddSoc(root.soc_info(), spec);
  ListOptions(&root, *Root::MiniReflectTypeTable(), "", spec.options);
  return spec;
}

void ReadTargets(const qnn_delegate::QnnExecuTorchTargetOptions& targets, QnnCompileSpec& spec) {
  spec.flexible = true;
  spec.socs.clear();
  // The options at the root only repeat the first SoC's.
  std::erase_if(spec.options, [](const auto& option) { return option.first.starts_with("htp."); });
  spec.options["fcb_reference_weight_sharing"] = targets.fcb_reference_weight_sharing() ? "true" : "false";
  for (const qnn_delegate::QnnExecuTorchTarget* target : OrEmpty(targets.targets())) {
    AddSoc(target->soc_info(), spec);
    if (spec.socs.empty()) continue;
    for (const qnn_delegate::QnnExecuTorchBackendOptions* options : OrEmpty(target->backend_options())) {
      ListOptions(options, *qnn_delegate::QnnExecuTorchBackendOptionsTypeTable(), spec.socs.back().name() + ".",
                  spec.options);
    }
  }
}

}  // namespace

std::optional<QnnCompileSpec> ReadQnnCompileSpec(absl::string_view bytes) {
  if (bytes.size() > kMaxSpecBytes) return std::nullopt;
  const std::string aligned(bytes);
  // The old layout always has `library_path`, in the place where the new one has a small number.
  const auto* old_root = VerifiedRoot<old_qnn_delegate::QnnExecuTorchOptions>(aligned);
  if (old_root != nullptr && old_root->library_path() != nullptr) return ReadOptions(*old_root);

  const auto* root = VerifiedRoot<qnn_delegate::QnnExecuTorchOptions>(aligned);
  if (root == nullptr) return std::nullopt;
  QnnCompileSpec spec = ReadOptions(*root);
  if (root->target_options() != nullptr) ReadTargets(*root->target_options(), spec);
  return spec;
}

}  // namespace hexforge
