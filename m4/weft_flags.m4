# WEFT_WARNINGS: sets WARNING_CFLAGS; --enable-werror makes them errors.
AC_DEFUN([WEFT_WARNINGS], [
  AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
  WARNING_CFLAGS="-Wall -Wextra -Wno-unused-parameter -Wshadow -Wformat=2 -Wundef -Wvla"
  WARNING_CFLAGS="$WARNING_CFLAGS -Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings"
  AS_IF([test "x$enable_werror" = xyes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
  AC_SUBST([WARNING_CFLAGS])
])

# WEFT_SANITIZERS: sets SANITIZER_FLAGS from --enable-sanitizer=LIST.
AC_DEFUN([WEFT_SANITIZERS], [
  AC_ARG_ENABLE([sanitizer],
    [AS_HELP_STRING([--enable-sanitizer=LIST], [build with address,undefined or with thread])])
  AS_CASE([$enable_sanitizer],
    [""|no], [SANITIZER_FLAGS=],
    [yes], [AC_MSG_ERROR([name the sanitizers: --enable-sanitizer=address,undefined])],
    [SANITIZER_FLAGS="-fsanitize=$enable_sanitizer -fno-sanitize-recover=all"
     SANITIZER_FLAGS="$SANITIZER_FLAGS -fno-omit-frame-pointer -DWEFT_DEBUG"])
  AC_SUBST([SANITIZER_FLAGS])
])
