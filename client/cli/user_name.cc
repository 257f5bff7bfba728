#include "client/cli/user_name.h"

#include <pwd.h>
#include <unistd.h>

#include "common/os/environment.h"

namespace hexforge {

std::string UserName() {
  const passwd* user = getpwuid(getuid());
  return Variable("USER", user == nullptr ? "" : user->pw_name);
}

}  // namespace hexforge
