# WEFT_LIBRARY(PREFIX, OPTION, LIBRARY, HEADER, FUNCTION, VERSION-TEST, ADVICE)
# Finds a required library, under --with-OPTION=DIR if given, and sets PREFIX_CPPFLAGS and
# PREFIX_LIBS. DIR becomes a RUNPATH, so that LD_LIBRARY_PATH can still select a newer release.
# PREFIX_RUNPATH is that flag alone, for a program that loads the library at run time.
# Such a library is given no FUNCTION, since the product needs only its headers. One with a
# FUNCTION is linked into the command.
AC_DEFUN([WEFT_LIBRARY], [
  AC_ARG_WITH([$2], [AS_HELP_STRING([--with-$2=DIR], [where $2 is installed])])
  $1_CPPFLAGS=
  $1_RUNPATH=
  $1_LIBS=-l$3
  AS_CASE([$with_$2],
    [no], [AC_MSG_ERROR([weft cannot be built without $2])],
    [""|yes], [],
    [AS_IF([test -r "$with_$2/include/$4"], [],
       [AC_MSG_ERROR([$with_$2/include/$4 does not exist: check --with-$2])])
     weft_dir=`cd "$with_$2" && pwd`
     weft_lib=$weft_dir/lib
     AS_IF([test -e "$weft_dir/lib64/lib$3.so"], [weft_lib=$weft_dir/lib64])
     AS_IF([test "$weft_dir" != /usr], [
       $1_CPPFLAGS="-isystem $weft_dir/include"
       $1_RUNPATH=-Wl,--enable-new-dtags,-rpath,$weft_lib
       $1_LIBS="-L$weft_lib $$1_RUNPATH -l$3"])])
  m4_ifval([$5], [AS_IF([test "x$enable_static_command" = xyes],
    [$1_LIBS="${$1_RUNPATH:+-L$weft_lib }-l:lib$3.a"])])

  weft_saved_CPPFLAGS=$CPPFLAGS weft_saved_LIBS=$LIBS
  CPPFLAGS="$CPPFLAGS $$1_CPPFLAGS" LIBS="$$1_LIBS $LIBS"
  AC_MSG_CHECKING([for $2])
  m4_ifval([$5], [AC_LINK_IFELSE], [AC_COMPILE_IFELSE])([AC_LANG_PROGRAM([[#include <$4>
#if !($6)
#error too old
#endif]], [m4_ifval([$5], [[return (int)$5();]])])],
    [AC_MSG_RESULT([${with_$2:-yes}])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([$7, or pass --with-$2=DIR])])
  CPPFLAGS=$weft_saved_CPPFLAGS LIBS=$weft_saved_LIBS
  AC_SUBST([$1_CPPFLAGS])
  AC_SUBST([$1_RUNPATH])
  AC_SUBST([$1_LIBS])
])

# Unless told otherwise, AWS's comes first: unlike a distribution's, it is built with CUDA.
AC_DEFUN([WEFT_LIBFABRIC], [
  AS_IF([test -z "$with_libfabric" && test "$cross_compiling" != yes &&
         test -r /opt/amazon/efa/include/rdma/fabric.h], [with_libfabric=/opt/amazon/efa])
  WEFT_LIBRARY([FABRIC], [libfabric], [fabric], [rdma/fabric.h], [],
    [FI_MAJOR_VERSION > 1 || FI_MINOR_VERSION >= 17],
    [libfabric 1.17 or newer is needed: install libfabric-dev or libfabric-devel])
])

AC_DEFUN([WEFT_HWLOC], [
  WEFT_LIBRARY([HWLOC], [hwloc], [hwloc], [hwloc.h], [],
    [HWLOC_API_VERSION >= 0x20100],
    [hwloc 2.1 or newer is needed: install libhwloc-dev or hwloc-devel])
])

# Not the default, since Fedora and its relatives package no archives of these two.
AC_DEFUN([WEFT_STATIC_COMMAND], [
  AC_ARG_ENABLE([static-command], [AS_HELP_STRING([--enable-static-command],
    [link json-c and libevent into the command, so that a host needs neither])])
  weft_as_archive=
  AS_IF([test "x$enable_static_command" = xyes],
    [weft_as_archive=", as a static archive for --enable-static-command"])
])

# For the command alone.
AC_DEFUN([WEFT_JSON], [
  WEFT_LIBRARY([JSON], [json], [json-c], [json-c/json.h], [json_c_version_num],
    [JSON_C_VERSION_NUM >= 0xd00],
    [json-c 0.13 or newer is needed$weft_as_archive: install libjson-c-dev or json-c-devel])
])

# For the command alone, which serves HTTP with it.
AC_DEFUN([WEFT_LIBEVENT], [
  WEFT_LIBRARY([EVENT], [libevent], [event], [event2/event.h], [event_get_version_number],
    [LIBEVENT_VERSION_NUMBER >= 0x02010800],
    [libevent 2.1.8 or newer is needed$weft_as_archive: install libevent-dev or libevent-devel])
])
