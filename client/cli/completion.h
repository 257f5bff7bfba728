// What the shells' scripts in deploy/completion ask for. For main.cc, which links CLI11.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace hexforge {

// The commands or flags that the last of `words` may become: a line for each, with its help after a tab.
inline std::string Completions(const CLI::App& program, std::vector<std::string> words) {
  if (words.empty()) return "";
  const std::string partial = words.back();
  words.pop_back();
  std::string lines;
  const auto offer = [&](const std::string& word, const std::string& help) {
    if (word.starts_with(partial)) absl::StrAppend(&lines, word, "\t", help, "\n");
  };

  const std::vector<const CLI::App*> commands = program.get_subcommands({});
  const CLI::App* command = &program;
  const auto named = [&](const std::string& word) {
    return std::ranges::find_if(commands, [&](const CLI::App* one) { return one->get_name() == word; });
  };
  bool wants_value = false;
  for (const std::string& word : words) {
    if (!wants_value && command == &program && named(word) != commands.end()) command = *named(word);
    const CLI::Option* flag = word.starts_with('-') ? command->get_option_no_throw(word) : nullptr;
    // Bash passes the sign in --flag=value as a word of its own.
    wants_value = word == "=" || (flag != nullptr && flag->get_items_expected_min() > 0);
  }

  if (wants_value) return "";
  if (partial.starts_with('-')) {
    for (const CLI::Option* flag : command->get_options()) {
      for (const std::string& name : flag->get_lnames()) offer("--" + name, flag->get_description());
      for (const std::string& name : flag->get_snames()) offer("-" + name, flag->get_description());
    }
  } else if (command == &program) {
    for (const CLI::App* one : commands) offer(one->get_name(), one->get_description());
  }
  return lines;
}

}  // namespace hexforge
