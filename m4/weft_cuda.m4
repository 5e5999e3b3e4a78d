# WEFT_CUDA: finds cuda.h, and sets CUDA_CPPFLAGS and HAVE_CUDA. The driver is opened at run
# time, so nothing is linked. Going without must be asked for: such a plugin loads and works,
# but copies all GPU traffic through the host.
AC_DEFUN([WEFT_CUDA], [
  AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda=DIR],
    [where include/cuda.h is (default: CUDA_HOME, /usr/local/cuda, the system's headers);
     --without-cuda builds for host memory only])])
  CUDA_CPPFLAGS=
  AS_CASE([$with_cuda],
    [no], [],
    [""|yes], [
      for weft_dir in "$CUDA_HOME" /usr/local/cuda; do
        AS_IF([test -n "$weft_dir" && test -r "$weft_dir/include/cuda.h"],
          [CUDA_CPPFLAGS="-isystem $weft_dir/include"; break])
      done],
    [AS_IF([test -r "$with_cuda/include/cuda.h"], [],
       [AC_MSG_ERROR([$with_cuda/include/cuda.h does not exist: check --with-cuda])])
     weft_dir=`cd "$with_cuda" && pwd`
     AS_IF([test "$weft_dir" != /usr], [CUDA_CPPFLAGS="-isystem $weft_dir/include"])])

  weft_have_cuda=0
  AS_IF([test "x$with_cuda" != xno], [
    weft_saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS"
    AC_CHECK_DECL([cuMemGetHandleForAddressRange], [weft_have_cuda=1],
      [AC_MSG_ERROR([cuda.h of CUDA 11.7 or newer is needed: pass --with-cuda=DIR, or --without-cuda])],
      [#include <cuda.h>])
    CPPFLAGS=$weft_saved_CPPFLAGS])
  AC_DEFINE_UNQUOTED([HAVE_CUDA], [$weft_have_cuda], [1 if cuda.h is available, else 0])
  AM_CONDITIONAL([HAVE_CUDA], [test $weft_have_cuda = 1])
  AC_SUBST([CUDA_CPPFLAGS])
])
