# Any Debian-like image with the Python of .python-version as python3.
ARG BASE=docker.io/library/python:3.14-slim-trixie

FROM ${BASE} AS build
# Such as "s3,dask".
ARG EXTRAS=""
RUN python3 -m venv /opt/jurybox
COPY . /source
RUN /opt/jurybox/bin/pip install --no-cache-dir --disable-pip-version-check --only-binary :all: \
    --constraint /source/constraints.txt "/source${EXTRAS:+[$EXTRAS]}"
RUN NUMBA_CACHE_DIR=/opt/jurybox/kernels /opt/jurybox/bin/python -c \
    "from jurybox.training.request import load_learners; load_learners()"
# numba reads compiled kernels only from a folder that it can write to, where it compiles them
# again for another kind of processor. So the command starts by copying them to /tmp.
# The copy gets its name only when it is whole, since the command may be stopped or run twice.
RUN mkdir /opt/jurybox/launcher \
    && printf '%s\n' '#!/bin/sh' \
        'if [ ! -d "$NUMBA_CACHE_DIR" ] && copy=$(mktemp -d "$NUMBA_CACHE_DIR.XXXXXX"); then' \
        '    cp -R /opt/jurybox/kernels/. "$copy" && mv -T "$copy" "$NUMBA_CACHE_DIR" 2>/dev/null' \
        '    rm -rf "$copy"' \
        'fi' \
        'exec /opt/jurybox/bin/jurybox "$@"' > /opt/jurybox/launcher/jurybox \
    && chmod 755 /opt/jurybox/launcher/jurybox

FROM ${BASE}
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp jurybox \
    && install --directory --owner 10001 --group 10001 /models
COPY --from=build /opt/jurybox /opt/jurybox
ENV PATH=/opt/jurybox/launcher:/opt/jurybox/bin:/usr/local/bin:/usr/bin:/bin \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/kernels \
    JURYBOX_HOST=0.0.0.0 \
    JURYBOX_PORT=8000 \
    JURYBOX_REGISTRY=/models
USER 10001:10001
VOLUME /models
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=90s CMD ["python", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['JURYBOX_PORT'])); c.request('GET', '/ready'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["jurybox"]
CMD ["serve"]
