#include "server/regression/suite/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/text/encoding.h"

namespace hexforge {
namespace {

// With aliases unfolded, and each node counted as 16 bytes more than its text.
constexpr size_t kMostBytes = 64 << 20;
constexpr size_t kMostDepth = 32;

class TreeBuilder final : public YAML::EventHandler {
 public:
  const Yaml& root() const { return root_; }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Open(Yaml::Kind::kNull, mark, anchor);
    Close();
  }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor, const std::string& text) override {
    Open(Yaml::Kind::kScalar, mark, anchor);
    open_.back().node->text = text;
    open_.back().bytes += text.size();
    Close();
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchors_.contains(anchor)) throw YAML::ParserException(mark, "an alias stands inside its own anchor");
    Attach(anchors_[anchor], mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    Open(Yaml::Kind::kList, mark, anchor);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    Open(Yaml::Kind::kMap, mark, anchor);
  }
  void OnMapEnd() override { Close(); }

 private:
  struct Subtree {
    std::shared_ptr<Yaml> node;
    YAML::Mark mark;
    YAML::anchor_t anchor = YAML::NullAnchor;
    size_t bytes = 16;
    size_t depth = 1;
  };

  void Open(Yaml::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (open_.size() > kMostDepth) throw YAML::ParserException(mark, "it is nested too deeply");
    open_.push_back({std::make_shared<Yaml>(Yaml{kind, mark.line + 1}), mark, anchor});
  }

  void Close() {
    const Subtree closed = std::move(open_.back());
    open_.pop_back();
    if (closed.anchor != YAML::NullAnchor) anchors_[closed.anchor] = closed;
    Attach(closed, closed.mark);
  }

  void Attach(const Subtree& child, const YAML::Mark& mark) {
    if (open_.empty()) {
      root_ = *child.node;
      return;
    }
    Subtree& parent = open_.back();
    parent.node->children.push_back(child.node);
    parent.bytes += child.bytes;
    parent.depth = std::max(parent.depth, child.depth + 1);
    if (parent.bytes > kMostBytes || parent.depth > kMostDepth) {
      throw YAML::ParserException(mark, "its aliases unfold to too much");
    }
  }

  std::vector<Subtree> open_;
  std::map<YAML::anchor_t, Subtree> anchors_;
  Yaml root_;
};

// The parser's own words seldom name the slip.
YamlError Explain(const YAML::Exception& error, absl::string_view text) {
  const std::vector<absl::string_view> lines = absl::StrSplit(absl::StripTrailingAsciiWhitespace(text), '\n');
  const int last = std::clamp(error.mark.line + 1, 1, static_cast<int>(lines.size()));
  const absl::string_view line = lines[last - 1];
  if (absl::StrContains(line.substr(0, line.find_first_not_of(" \t")), '\t')) {
    return {last, "this line is indented with a tab; YAML takes only spaces"};
  }
  if (absl::StrContains(error.msg, "flow")) {
    std::vector<int> unclosed;
    for (int number = 1; number <= last; ++number) {
      for (const char c : lines[number - 1].substr(0, lines[number - 1].find('#'))) {
        if (c == '[' || c == '{') unclosed.push_back(number);
        if ((c == ']' || c == '}') && !unclosed.empty()) unclosed.pop_back();
      }
    }
    if (!unclosed.empty()) return {unclosed.back(), "a '[' or '{' on this line is not closed, or a comma is missing"};
  }
  const char* hint = absl::StrContains(error.msg, "escape") ? "; write a path with '/', or in single quotes"
                     : absl::StrContains(error.msg, "map")  ? "; check the indentation, and quote any value with ': '"
                                                            : "";
  return {last, "this is not YAML that a suite can have: " + error.msg + hint};
}

}  // namespace

std::variant<Yaml, YamlError> ParseYaml(absl::string_view bytes) {
  std::string storage;
  // Text that is copied from a web page has no-break spaces.
  const std::string text = absl::StrReplaceAll(AsUtf8(bytes, storage), {{"\r\n", "\n"}, {"\r", "\n"}, {"\u00A0", " "}});
  if (absl::StrContains(text, '\0')) return YamlError{1, "this is not a text file; a suite is written in YAML"};
  std::istringstream stream(text);
  try {
    YAML::Parser parser(stream);
    TreeBuilder first;
    TreeBuilder second;
    if (parser.HandleNextDocument(first) && parser.HandleNextDocument(second) &&
        second.root().kind != Yaml::Kind::kNull) {
      return YamlError{second.root().line,
                       "a second document starts here, and a file holds one suite; check the indentation"};
    }
    return first.root();
  } catch (const YAML::Exception& error) {
    return Explain(error, text);
  }
}

}  // namespace hexforge
