// The process's environment variables.
#pragma once

#include <initializer_list>
#include <map>
#include <string>

namespace hexforge {

// Without the white space around it, such as the line break that ends a secret's file. `otherwise` if nothing is left.
std::string Variable(const char* name, const std::string& otherwise = "");
// The first of these that has a value.
std::string FirstVariable(std::initializer_list<const char*> names, const std::string& otherwise = "");

// By name, just as they are.
std::map<std::string, std::string> AllVariables();

}  // namespace hexforge
