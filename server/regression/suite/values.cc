#include "server/regression/suite/values.h"

#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/text/enum_words.h"
#include "common/text/printable.h"
#include "common/text/suggest.h"

namespace hexforge {
namespace {

using google::protobuf::FieldDescriptor;

constexpr size_t kMostWords = 1000;
constexpr size_t kMostListed = 20;

std::string Quoted(absl::string_view text) { return absl::StrCat("'", Printable(text, 80), "'"); }

std::string Spelled(absl::string_view key) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(key), {{"-", "_"}, {" ", "_"}});
}

}  // namespace

const Field* Find(const Fields& fields, const std::string& key) {
  const auto found = fields.find(key);
  return found == fields.end() ? nullptr : &found->second;
}

void ValueReader::Complain(int line, const std::string& text) {
  if (!has_enough()) mistakes_.emplace(line, Printable(text));
}

void ValueReader::ComplainOfUnknown(int line, const std::string& what, const std::string& typed,
                                    const std::vector<std::string>& choices) {
  if (has_enough()) return;
  std::vector<std::string> near = NearestChoices(typed, choices);
  for (const std::string& choice : choices) {
    const bool overlaps = absl::StrContains(choice, typed) || absl::StrContains(typed, choice);
    if (near.empty() && overlaps && std::min(typed.size(), choice.size()) >= 3) near.push_back(choice);
  }
  std::string text = absl::StrCat("unknown ", what, " ", Quoted(typed));
  if (!near.empty()) {
    absl::StrAppend(&text, "; did you mean '", absl::StrJoin(near, "' or '"), "'?");
  } else if (!choices.empty() && choices.size() <= kMostListed) {
    absl::StrAppend(&text, "; the choices are ", absl::StrJoin(choices, ", "));
  }
  Complain(line, text);
}

Fields ValueReader::Map(const Field& field, const std::vector<std::string>& keys) {
  Fields fields;
  const Yaml& map = *field.value;
  if (map.kind != Yaml::Kind::kMap && map.kind != Yaml::Kind::kNull) {
    Complain(field.line, absl::StrCat(field.key, " needs keys with values, as in {", keys.empty() ? "key" : keys[0],
                                      ": ...}, with a space after each colon"));
    return fields;
  }
  Fields merged;
  for (size_t i = 0; i + 1 < map.children.size() && !has_enough(); i += 2) {
    const Yaml& key = *map.children[i];
    const Field entry{keys.empty() ? key.text : Spelled(key.text), key.line, map.children[i + 1].get()};
    if (key.text == "<<") {
      for (const Field& other : Items(entry)) merged.merge(Map(other, keys));
    } else if (!keys.empty() && !absl::c_linear_search(keys, entry.key)) {
      if (absl::StrContains(key.text, ':')) {
        Complain(key.line, absl::StrCat(Quoted(key.text), " needs a space after its colon"));
      } else if (!key.text.starts_with("x-")) {
        ComplainOfUnknown(key.line, "key", entry.key, keys);
      }
    } else if (const auto [earlier, is_new] = fields.emplace(entry.key, entry); !is_new) {
      Complain(key.line, absl::StrCat(Quoted(key.text), " is on line ", earlier->second.line, " too; keep one"));
    }
  }
  fields.merge(merged);
  return fields;
}

std::vector<Field> ValueReader::Items(const Field& field) {
  if (field.value->kind == Yaml::Kind::kNull) return {};
  if (field.value->kind != Yaml::Kind::kList) return {field};
  std::vector<Field> items;
  for (const auto& item : field.value->children) {
    if (item->kind != Yaml::Kind::kNull) items.push_back({field.key, item->line, item.get()});
  }
  return items;
}

std::vector<std::pair<int, std::string>> ValueReader::Words(const Field& field) {
  const std::vector<Field> items = Items(field);
  if (items.empty() || items.size() > kMostWords) {
    Complain(field.line, absl::StrCat(field.key, " needs from 1 to ", kMostWords, " values"));
    return {};
  }
  std::vector<std::pair<int, std::string>> words;
  for (const Field& item : items) {
    const std::string text = Text(item, 1000).value_or("");
    if (field.value->kind == Yaml::Kind::kList && !text.empty()) {
      words.emplace_back(item.line, text);
      continue;
    }
    for (const absl::string_view word : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
      words.emplace_back(item.line, absl::StripAsciiWhitespace(word));
    }
  }
  if (words.empty() && mistakes_.empty()) Complain(field.line, field.key + " needs a value");
  return words;
}

std::optional<std::string> ValueReader::Text(const Field& field, size_t max_bytes) {
  const std::string text(absl::StripAsciiWhitespace(field.value->text));
  if (text.empty()) {
    Complain(field.line, field.key + (field.value->children.empty() ? " needs a value" : " takes a single value here"));
  } else if (text.size() > max_bytes || Printable(text, max_bytes) != text) {
    Complain(field.line, absl::StrCat(field.key, " must be one line of UTF-8, of at most ", max_bytes, " bytes"));
  } else {
    return text;
  }
  return std::nullopt;
}

std::optional<double> ValueReader::Number(const Field& field, double least, double most, absl::string_view unit) {
  const std::optional<std::string> text = Text(field);
  if (!text) return std::nullopt;
  double number = 0;
  if (absl::SimpleAtod(absl::StripSuffix(absl::AsciiStrToLower(*text), unit), &number) && number >= least &&
      number <= most) {
    return number;
  }
  Complain(field.line, absl::StrCat(field.key, " takes a number from ", static_cast<int64_t>(least), " to ",
                                    static_cast<int64_t>(most), ", not ", Quoted(*text)));
  return std::nullopt;
}

std::optional<int> ValueReader::Integer(const Field& field, int least, int most) {
  const std::optional<double> number = Number(field, least, most);
  if (!number) return std::nullopt;
  if (*number == std::floor(*number)) return static_cast<int>(*number);
  Complain(field.line, absl::StrCat(field.key, " takes a whole number, not ", *number));
  return std::nullopt;
}

std::optional<bool> ValueReader::Switch(const Field& field) {
  const std::optional<std::string> text = Text(field);
  if (!text) return std::nullopt;
  bool value = absl::EqualsIgnoreCase(*text, "on");
  if (value || absl::EqualsIgnoreCase(*text, "off") || absl::SimpleAtob(*text, &value)) return value;
  Complain(field.line, absl::StrCat(field.key, " is true or false, not ", Quoted(*text)));
  return std::nullopt;
}

void ValueReader::Message(const Field& field, google::protobuf::Message& message, const std::set<std::string>& except) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  std::vector<std::string> keys;
  for (int i = 0; i < type.field_count(); ++i) {
    if (!except.contains(type.field(i)->name())) keys.push_back(type.field(i)->name());
  }
  for (const auto& [key, entry] : Map(field, keys)) SetField(entry, *type.FindFieldByName(key), message);
}

void ValueReader::SetField(const Field& field, const FieldDescriptor& type, google::protobuf::Message& message) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  const auto is_one = [&](FieldDescriptor::CppType kind) { return type.cpp_type() == kind && !type.is_repeated(); };
  if (type.cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE && type.is_repeated()) {
    fields.ClearField(&message, &type);
    for (const Field& item : Items(field)) Message(item, *fields.AddMessage(&message, &type));
  } else if (type.cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
    Message(field, *fields.MutableMessage(&message, &type));
  } else if (is_one(FieldDescriptor::CPPTYPE_BOOL)) {
    fields.SetBool(&message, &type, Switch(field).value_or(false));
  } else if (is_one(FieldDescriptor::CPPTYPE_INT32)) {
    fields.SetInt32(&message, &type, Integer(field, 0, INT32_MAX).value_or(0));
  } else if (is_one(FieldDescriptor::CPPTYPE_STRING)) {
    fields.SetString(&message, &type, Text(field, 1000).value_or(""));
  } else if (type.cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    fields.ClearField(&message, &type);
    for (const Field& item : Items(field)) fields.AddString(&message, &type, Text(item, 1000).value_or(""));
  } else if (is_one(FieldDescriptor::CPPTYPE_ENUM)) {
    const absl::StatusOr<int> value = ParseEnumWord(*type.enum_type(), field.key, Text(field).value_or(""));
    if (!value.ok()) Complain(field.line, std::string(value.status().message()));
    fields.SetEnumValue(&message, &type, value.value_or(0));
  } else {
    Complain(field.line, "a suite cannot set " + field.key);
  }
}

}  // namespace hexforge
