FROM python:3.12-slim
RUN useradd --uid 10001 --create-home moodwatch && install -d -o moodwatch /home/moodwatch/.cache
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY shared shared
COPY streams streams
COPY services services
RUN pip install --no-cache-dir --constraint constraints.txt '.[chat,deployed,models]'
USER 10001
WORKDIR /home/moodwatch
# Workers scale by process, and the installed package is not theirs to write to.
ENV OMP_NUM_THREADS=1 NUMBA_CACHE_DIR=/home/moodwatch/.cache/numba
ENTRYPOINT ["moodwatch"]
